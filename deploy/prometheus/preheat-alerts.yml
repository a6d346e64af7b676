# Alerts. They need preheat-rules.yml.
#
# critical: jobs may be getting wrong or no results, or a cluster goes unwatched.
# warning:  jobs run, but more slowly or unchecked.
groups:
  - name: preheat-gpus
    rules:
      # A later pass must not hide it, so it stays for an hour. The counter catches one that a pass
      # replaced between two scrapes.
      - alert: PreheatWrongAnswer
        expr: >
          max by (cluster, instance) (
            max_over_time(preheat_check_outcome{outcome="wrong_answer"}[1h]) > 0
            or increase(preheat_checks_total{outcome="wrong_answer"}[1h]) > 0)
        labels: {severity: critical}
        annotations:
          summary: A check on {{ $labels.instance }} computed a wrong answer.
          runbook_url: docs/monitoring.md#preheatwronganswer

      - alert: PreheatGpuHung
        expr: >
          preheat_check_hardware_fault == 1
          and ignoring (outcome) preheat_check_outcome{outcome="hung", device!="cpu"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} hangs when it is given work."
          runbook_url: docs/monitoring.md#preheatgpuhung

      # A booting node's GPUs can come up after the daemon.
      - alert: PreheatGpuMissing
        expr: >
          max by (cluster, instance) (
            preheat_check_hardware_fault == 1
            and ignoring (outcome) preheat_check_outcome{outcome="missing"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has fewer GPUs than it should."
          runbook_url: docs/monitoring.md#preheatgpumissing

      # Long enough for Slurm's health check to measure it again.
      - alert: PreheatGpuSlow
        expr: >
          preheat_check_hardware_fault == 1
          and ignoring (outcome) preheat_check_outcome{outcome="slow"} == 1
          unless on (cluster, instance, device) preheat_fault{cause="pcie"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is slow."
          runbook_url: docs/monitoring.md#preheatgpuslow

      # A job's GPUs are not checked while it runs, so this and the next judge only idle nodes.
      - alert: PreheatCheckNotPassing
        expr: >
          max by (cluster, instance, outcome) (
            preheat_check_outcome{outcome!~"pass|busy|wrong_answer|faulty"} == 1
            and ignoring (outcome) preheat_check_hardware_fault == 0)
          and on (cluster, instance) preheat_jobs_running == 0
          unless on (cluster, instance) preheat_disabled{feature="checks"} == 1
          unless on (cluster, instance) preheat_inventory_success == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The verdict on {{ $labels.instance }} has been "{{ $labels.outcome }}" for an hour.
          runbook_url: docs/monitoring.md#preheatchecknotpassing

      # A GPU is stale unless it has a fresh verdict, which covers one that never had any.
      - alert: PreheatVerdictStale
        expr: >
          count by (cluster, instance) (
            label_replace(preheat_gpu_info, "device", "$1", "uuid", "(.+)")
            unless on (cluster, instance, device) time() - preheat_check_timestamp_seconds < 1800)
          and on (cluster, instance) preheat_jobs_running == 0
          unless on (cluster, instance) preheat_disabled{feature="checks"} == 1
          unless on (cluster, instance) preheat_fault
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is idle, and has GPUs that nothing has checked for an hour."
          runbook_url: docs/monitoring.md#preheatverdictstale

      - alert: PreheatDriverNotAnswering
        expr: preheat_inventory_success == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot list its devices through {{ $labels.source }}."
          runbook_url: docs/monitoring.md#preheatdrivernotanswering

  # A fault's series lasts until it is cured.
  - name: preheat-faults
    rules:
      - alert: PreheatGpuMemoryFault
        expr: preheat_fault{cause="gpu_memory"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has memory errors. Next step: {{ $labels.next_step }}."
          runbook_url: docs/monitoring.md#preheatgpumemoryfault

      # A GPU that a check finds hung or missing has an alert of its own.
      - alert: PreheatGpuError
        expr: >
          preheat_fault{cause=~"gpu_error|gpu_hang|gpu_lost"}
          unless on (cluster, instance, device) preheat_check_outcome{outcome=~"hung|missing"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has failed with {{ $labels.cause }}. Next step: {{ $labels.next_step }}."
          runbook_url: docs/monitoring.md#preheatgpuerror

      # One for the node, since a link has two ends and a switch serves every GPU.
      - alert: PreheatNvlinkFault
        expr: max by (cluster, instance) (preheat_fault{cause="nvlink"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a fault in the links between its GPUs."
          runbook_url: docs/monitoring.md#preheatnvlinkfault

      - alert: PreheatPcieLinkDegraded
        expr: preheat_fault{cause="pcie"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has a narrow, slow PCIe link."
          runbook_url: docs/monitoring.md#preheatpcielinkdegraded

      - alert: PreheatNodeUnusable
        expr: max by (cluster, instance) (preheat_fault{cause="unusable"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: CUDA or HIP no longer starts on {{ $labels.instance }}.
          runbook_url: docs/monitoring.md#preheatnodeunusable

      # Long enough for a switch's reboot.
      - alert: PreheatPortFault
        expr: preheat_fault{cause="port"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Port {{ $labels.device }} of {{ $labels.instance }} is down, slow or unstable.
          runbook_url: docs/monitoring.md#preheatportfault

      - alert: PreheatLeftoverProcess
        expr: preheat_fault{cause="leftover_process"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A process outside any job holds {{ $labels.device }} on {{ $labels.instance }}.
          runbook_url: docs/monitoring.md#preheatleftoverprocess

      - alert: PreheatNodeFailsAgain
        expr: max by (cluster, instance) (preheat_fault_repeated) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has failed again within a week of recovering."
          runbook_url: docs/monitoring.md#preheatnodefailsagain

      - alert: PreheatNodeFailedJob
        expr: increase(preheat_job_diagnoses_total{culprit="node"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A fault of {{ $labels.instance }} hit a job in the last hour.
          runbook_url: docs/monitoring.md#preheatnodefailedjob

      # Seen under jobs too, where no check measures. Reaching the power limit is normal.
      - alert: PreheatGpuThrottled
        expr: >
          max by (cluster, instance, reason) (
            preheat_gpu_throttled{reason=~"thermal|power_brake|hardware_slowdown"}) == 1
          unless on (cluster, instance) preheat_fault{cause="gpu_slow"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A GPU on {{ $labels.instance }} is slowed down by {{ $labels.reason }}.
          runbook_url: docs/monitoring.md#preheatgputhrottled

      - alert: PreheatKernelLogUnreadable
        expr: preheat_kernel_log_readable == 0 and on (cluster, instance) preheat_gpu_info
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} cannot read the kernel's log, so it misses Xids.
          runbook_url: docs/monitoring.md#preheatkernellogunreadable

      - alert: PreheatDriverReadingFailing
        expr: >
          preheat_driver_reading_success == 0
          unless on (cluster, instance) preheat_inventory_success == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} cannot read the errors of its GPUs and ports.
          runbook_url: docs/monitoring.md#preheatdriverreadingfailing

  - name: preheat-drains
    rules:
      # Long enough for a passing fault to be cured, and the node resumed.
      - alert: PreheatNodeDrained
        expr: preheat_drained == 1 and on (cluster, instance) preheat_fault
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: preheat has drained {{ $labels.instance }}, and its fault lasts.
          runbook_url: docs/monitoring.md#preheatnodedrained

      - alert: PreheatNodeAwaitsResume
        expr: preheat_drained == 1 unless on (cluster, instance) preheat_fault
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} no longer has a fault, but is still drained."
          runbook_url: docs/monitoring.md#preheatnodeawaitsresume

      - alert: PreheatDrainCapReached
        expr: count by (cluster) (preheat_drain_capped == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cap on drained nodes keeps {{ $value }} faulty nodes in service.
          runbook_url: docs/monitoring.md#preheatdraincapreached

  # A user can send any figures, so only operators' runs count. A result stays until the same
  # benchmark runs again, which may be never, so these end after a day.
  - name: preheat-benchmarks
    rules:
      - alert: PreheatBenchmarkWrong
        expr: >
          preheat_bench_verified{source="operator"} == 0
          and time() - preheat_bench_timestamp_seconds{source="operator"} < 86400
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.benchmark }} on {{ $labels.instance }} computed a wrong answer."
          runbook_url: docs/monitoring.md#preheatbenchmarkwrong

      - alert: PreheatLinkSlow
        expr: >
          preheat_bench_link_faults{source="operator"} > 0
          and time() - preheat_bench_timestamp_seconds{source="operator"} < 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a slow network link."
          runbook_url: docs/monitoring.md#preheatlinkslow

  - name: preheat-caches
    rules:
      # Against the tool's own last week. 0.01 a second is 216 lookups in the 6 hours.
      - alert: PreheatHitRateFalling
        expr: >
          avg_over_time(cluster_tool:preheat_jit_cache_hits:rate5m[6h])
            / (avg_over_time(cluster_tool:preheat_jit_cache_lookups:rate5m[6h]) > 0.01)
          < 0.5
            * avg_over_time(cluster_tool:preheat_jit_cache_hits:rate5m[7d] offset 6h)
            / (avg_over_time(cluster_tool:preheat_jit_cache_lookups:rate5m[7d] offset 6h) > 0.001)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The hit rate of {{ $labels.tool }} is less than half of last week's.
          runbook_url: docs/monitoring.md#preheathitratefalling

      # 0.005 a second is 9 failures in the half hour.
      - alert: PreheatStoreFailing
        expr: >
          (avg_over_time(cluster_operation:preheat_store_failures:rate5m[30m]) > 0.005)
          / avg_over_time(cluster_operation:preheat_store_operations:rate5m[30m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most attempts to {{ $labels.operation }} fail on the shared store.
          runbook_url: docs/monitoring.md#preheatstorefailing

      # One user's full quota is no fault of the node's. The wait is longer than the cluster's
      # alert takes, which then replaces this one.
      - alert: PreheatStoreFailingOnNode
        expr: >
          preheat_store_failing_users >= 2
          and on (cluster, instance)
            sum by (cluster, instance) (increase(preheat_store_failures_total[2h]))
            > 0.5 * sum by (cluster, instance) (increase(preheat_store_duration_seconds_count[2h]))
          unless on (cluster) ALERTS{alertname="PreheatStoreFailing"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The shared store fails for several users on {{ $labels.instance }}.
          runbook_url: docs/monitoring.md#preheatstorefailingonnode

      - alert: PreheatDiskNearlyFull
        expr: >
          preheat_storage_free_bytes < 2 * preheat_storage_reserve_bytes
          and preheat_storage_available == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The caches' disk on {{ $labels.instance }} is nearly full.
          runbook_url: docs/monitoring.md#preheatdisknearlyfull

      - alert: PreheatStorageUnavailable
        expr: >
          preheat_storage_available == 0
          unless on (cluster, instance) preheat_disabled{feature="caches"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room for caches, so its jobs get none."
          runbook_url: docs/monitoring.md#preheatstorageunavailable

      # 0.003 a second is 11 jobs in the hour.
      - alert: PreheatJobsUnmanaged
        expr: >
          avg_over_time(cluster_reason:preheat_jobs_unmanaged:rate5m{reason!~"disabled|rollout"}[1h])
          > 0.003
          > on (cluster) group_left () 0.1 * avg_over_time(cluster:preheat_jobs:rate5m[1h])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of jobs get no caches, because of {{ $labels.reason }}.
          runbook_url: docs/monitoring.md#preheatjobsunmanaged

      - alert: PreheatJobsDelayed
        expr: >
          histogram_quantile(0.9,
            avg_over_time(cluster_le:preheat_job_delay_seconds_bucket:rate5m[1h])) > 5
          and avg_over_time(cluster:preheat_jobs:rate5m[1h]) > 0.005
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: preheat delays over a tenth of jobs by more than 5 s.
          runbook_url: docs/monitoring.md#preheatjobsdelayed

  - name: preheat-daemon
    rules:
      # One alert for an outage, in place of one for each node.
      - alert: PreheatManyDaemonsDown
        expr: >
          (count by (cluster) (up{job="preheat"} == 0) >= 5)
          > 0.25 * count by (cluster) (up{job="preheat"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: preheatd does not respond on {{ $value }} nodes.
          runbook_url: docs/monitoring.md#preheatmanydaemonsdown

      # Long enough for a reboot.
      - alert: PreheatDaemonDown
        expr: >
          up{job="preheat"} == 0
          unless on (cluster) ALERTS{alertname="PreheatManyDaemonsDown"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} does not respond.
          runbook_url: docs/monitoring.md#preheatdaemondown

      - alert: PreheatNotScraped
        expr: absent(up{job="preheat"})
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no preheat targets, so no other alert can fire.
          runbook_url: docs/monitoring.md#preheatnotscraped

      - alert: PreheatDaemonRestarting
        expr: changes(preheat_daemon_start_timestamp_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} keeps restarting.
          runbook_url: docs/monitoring.md#preheatdaemonrestarting

      - alert: PreheatChildrenStuck
        expr: preheat_children_stuck > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Processes on {{ $labels.instance }} are stuck in the kernel.
          runbook_url: docs/monitoring.md#preheatchildrenstuck

      - alert: PreheatStateFailing
        expr: preheat_state_writable == 0 or increase(preheat_state_errors_total[20m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} cannot use its database.
          runbook_url: docs/monitoring.md#preheatstatefailing

      - alert: PreheatStateDamaged
        expr: preheat_state_damaged_files > 0
        labels: {severity: warning}
        annotations:
          summary: preheatd on {{ $labels.instance }} has replaced a damaged database.
          runbook_url: docs/monitoring.md#preheatstatedamaged

      - alert: PreheatRunDirectoryFull
        expr: preheat_run_directory_full == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The run directory on {{ $labels.instance }} is full, so jobs start unchecked.
          runbook_url: docs/monitoring.md#preheatrundirectoryfull
