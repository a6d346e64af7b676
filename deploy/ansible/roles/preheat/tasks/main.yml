- name: Check that a package is named
  ansible.builtin.assert:
    that: preheat_package is search('[.](deb|rpm)$')
    fail_msg: Set preheat_package to the .deb or the .rpm that deploy/make-packages made
    quiet: true

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ preheat_package }}"
    dest: "/var/cache/preheat{{ preheat_package | splitext | last }}"
    mode: "0644"

- name: Install the .deb
  ansible.builtin.apt:
    deb: /var/cache/preheat.deb
    install_recommends: false
  when: preheat_package.endswith('.deb')

- name: Install the .rpm
  ansible.builtin.dnf:
    name: /var/cache/preheat.rpm
    disable_gpg_check: true  # It is the site's own build, and unsigned.
  when: preheat_package.endswith('.rpm')

- name: Write the configuration
  ansible.builtin.template:
    src: "{{ preheat_config }}"
    dest: /etc/preheat/preheat.toml
    mode: "0644"
    validate: /usr/bin/preheatd --check-config --config %s
  when: preheat_config | length > 0
  notify: Restart preheatd

- name: Start or stop the units
  ansible.builtin.systemd:
    name: "{{ item.unit }}"
    enabled: "{{ item.wanted | bool }}"
    state: "{{ 'started' if item.wanted | bool else 'stopped' }}"
  loop:
    - { unit: preheatd.service, wanted: "{{ preheat_daemon }}" }
    - { unit: preheat-sweep.timer, wanted: "{{ preheat_sweep }}" }

- name: Apply the configuration
  ansible.builtin.meta: flush_handlers

- name: Check that the daemon responds
  ansible.builtin.command: /usr/bin/preheat status
  register: preheat_status
  until: preheat_status is succeeded
  retries: 5
  delay: 2
  changed_when: false
  when: preheat_daemon | bool
