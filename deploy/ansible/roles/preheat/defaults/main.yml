# The .deb or the .rpm, on the control host.
preheat_package: ""
# A template for /etc/preheat/preheat.toml, on the control host. Empty leaves the nodes' file alone.
preheat_config: ""
# False for a login node or the controller, which need only the client.
preheat_daemon: true
# True for the one host that benchmarks idle nodes every hour.
preheat_sweep: false
