# ansible-playbook -i INVENTORY rollout.yml -e preheat_package=PACKAGE -e preheat_config=FILE.toml
#
# One node first, then a tenth, then the rest. A failure stops the batches behind it.
- name: Roll preheat out
  hosts: "{{ preheat_hosts | default('all') }}"
  become: true
  gather_facts: false
  serial: [1, 10%, 100%]
  max_fail_percentage: 0
  roles:
    - preheat
