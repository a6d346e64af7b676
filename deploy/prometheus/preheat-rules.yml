# Recording rules. The alerts and the dashboards need them.
groups:
  # Sums over a cluster, so that a graph of a week does not read every node's series.
  - name: preheat-totals
    rules:
      - record: cluster_tool:preheat_jit_cache_hits:rate5m
        expr: sum by (cluster, tool) (rate(preheat_jit_cache_hits_total[5m]))
      - record: cluster_tool:preheat_jit_cache_lookups:rate5m
        expr: >
          cluster_tool:preheat_jit_cache_hits:rate5m
          + sum by (cluster, tool) (rate(preheat_jit_cache_misses_total[5m]))
      - record: cluster_tool:preheat_jit_cache_evictions:rate5m
        expr: sum by (cluster, tool) (rate(preheat_jit_cache_evictions_total[5m]))
      - record: cluster_tool:preheat_jit_cache_bytes:sum
        expr: sum by (cluster, tool) (preheat_jit_cache_bytes)

      - record: cluster:preheat_jobs:rate5m
        expr: sum by (cluster) (rate(preheat_jobs_total[5m]))
      - record: cluster_reason:preheat_jobs_unmanaged:rate5m
        expr: sum by (cluster, reason) (rate(preheat_jobs_unmanaged_total[5m]))
      - record: cluster_le:preheat_job_delay_seconds_bucket:rate5m
        expr: sum by (cluster, le) (rate(preheat_job_delay_seconds_bucket[5m]))
      - record: cluster_le:preheat_job_first_gpu_use_seconds_bucket:rate5m
        expr: sum by (cluster, le) (rate(preheat_job_first_gpu_use_seconds_bucket[5m]))
      - record: cluster_le:preheat_job_compile_span_seconds_bucket:rate5m
        expr: sum by (cluster, le) (rate(preheat_job_compile_span_seconds_bucket[5m]))

      - record: cluster_cause:preheat_drains:rate5m
        expr: sum by (cluster, cause) (rate(preheat_drains_total[5m]))
      - record: cluster_resume:preheat_drained:sum
        expr: sum by (cluster, resume) (preheat_drained)
      - record: cluster_culprit:preheat_job_diagnoses:rate5m
        expr: sum by (cluster, culprit) (rate(preheat_job_diagnoses_total[5m]))
      - record: cluster_reason:preheat_gpu_throttled:sum
        expr: sum by (cluster, reason) (preheat_gpu_throttled)

      - record: cluster_operation_le:preheat_store_duration_seconds_bucket:rate5m
        expr: sum by (cluster, operation, le) (rate(preheat_store_duration_seconds_bucket[5m]))
      - record: cluster_operation:preheat_store_operations:rate5m
        expr: sum by (cluster, operation) (rate(preheat_store_duration_seconds_count[5m]))
      - record: cluster_operation:preheat_store_failures:rate5m
        expr: sum by (cluster, operation) (rate(preheat_store_failures_total[5m]))
      - record: cluster_operation:preheat_store_bytes:rate5m
        expr: sum by (cluster, operation) (rate(preheat_store_bytes_total[5m]))

  # Each GPU and node against its peers, so that a mixed fleet shows its true outliers.
  - name: preheat-peers
    rules:
      # Whole GPUs only: a slice has a part of the bandwidth.
      - record: device_model:preheat_check_memory_bytes_per_second:last
        expr: >
          max by (cluster, instance, device) (
            preheat_check_bytes_per_second{quantity="memory_bandwidth"})
          * on (cluster, instance, device) group_left (model)
          label_replace(preheat_gpu_info{parent_uuid=""}, "device", "$1", "uuid", "(.+)")
      - record: device_model:preheat_check_memory_bytes_per_second:of_median
        expr: >
          device_model:preheat_check_memory_bytes_per_second:last
          / on (cluster, model) group_left ()
          quantile by (cluster, model) (0.5, device_model:preheat_check_memory_bytes_per_second:last)

      # Operators' results of the last week; a user can send any figures. `model` is the CPU's or
      # the node's commonest GPU's.
      - record: instance_model:preheat_bench_throughput_bytes_per_second:last
        expr: >
          max by (cluster, instance, benchmark, backend, precision, ranks) (
            preheat_bench_throughput_bytes_per_second{source="operator"}
            * ignoring (ranks) group_left (ranks)
              count_values without () ("ranks", preheat_bench_ranks{source="operator"})
            and ignoring (ranks)
              time() - preheat_bench_timestamp_seconds{source="operator"} < 7 * 86400)
          * on (cluster, instance, backend) group_left (model) (
            label_replace(preheat_cpu_info, "backend", "cpu", "", "")
            or group without () (topk by (cluster, instance, backend) (1,
              count by (cluster, instance, backend, model) (
                label_replace(preheat_gpu_info{vendor="nvidia"}, "backend", "cuda", "", "")
                or label_replace(preheat_gpu_info{vendor="amd"}, "backend", "hip", "", "")))))
      - record: instance_model:preheat_bench_throughput_bytes_per_second:of_median
        expr: >
          instance_model:preheat_bench_throughput_bytes_per_second:last
          / ignoring (instance) group_left ()
          quantile without (instance) (0.5,
            instance_model:preheat_bench_throughput_bytes_per_second:last)
