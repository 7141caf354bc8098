# Example Prometheus alerts. They assume a scrape job named "reaperd".
groups:
  - name: reaperd
    rules:
      - alert: ReaperdDown
        expr: up{job="reaperd"} == 0
        for: 3m
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: ReaperdDeviceDown
        expr: reaperd_device_up == 0
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is unsuited, hung, quarantined or missing"
      - alert: ReaperdRestarted
        expr: increase(reaperd_restarts_total[1h]) > 0
        annotations:
          summary: "{{ $labels.instance }} has restarted itself, most likely for a hung card"
      - alert: ReaperdDeviceWrong
        expr: >-
          increase(reaperd_device_failed_checks_total[1h]) > 0
          or increase(reaperd_device_shares_total{outcome="hardware_error"}[1h]) > 0
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} gave wrong results"
      - alert: ReaperdDeviceSlow
        # A device that has changed its task or algorithm has no usual rate.
        expr: >-
          rate(reaperd_device_hashes_total[10m]) < 0.8 * rate(reaperd_device_hashes_total[6h])
          and count without (task, algorithm) (count_over_time(reaperd_device_task_info{algorithm!=""}[6h])) == 1
        for: 15m
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is a fifth below its usual rate"
      - alert: ReaperdDeviceHot
        expr: reaperd_device_temperature_celsius > 85
        for: 5m
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is at {{ $value }} °C"
      - alert: ReaperdNoPool
        expr: max without (pool, priority) (reaperd_pool_active) == 0
        for: 3m
        annotations:
          summary: "No pool gives the task {{ $labels.task }} on {{ $labels.instance }} work"
      - alert: ReaperdFilesStuck
        expr: reaperd_task_files_ok == 0
        for: 10m
        annotations:
          summary: "The task {{ $labels.task }} on {{ $labels.instance }} cannot use its files"
      - alert: ReaperdResultsUnsent
        expr: reaperd_task_unsent_results > 0
        annotations:
          summary: "AutoPrimeNet has not sent {{ $value }} results of the task {{ $labels.task }} on {{ $labels.instance }}"
      - alert: ReaperdQueueEmpty
        expr: reaperd_task_queue_empty == 1
        for: 30m
        annotations:
          summary: "The folder of the task {{ $labels.task }} on {{ $labels.instance }} has no work"
      - alert: ReaperdFolderNeedsCare
        expr: reaperd_task_skipped_lines + reaperd_task_leftovers > 0
        for: 1h
        annotations:
          summary: "The task {{ $labels.task }} on {{ $labels.instance }} has skipped lines or leftover checkpoints"
      - alert: ReaperdProbablePrime
        expr: reaperd_task_probable_primes_total > 0
        annotations:
          summary: "The task {{ $labels.task }} on {{ $labels.instance }} has found a probable prime"
      - alert: ReaperdSharesWasted
        expr: >-
          sum without (outcome) (rate(reaperd_shares_total{outcome!="accepted"}[30m]))
          / sum without (outcome) (rate(reaperd_shares_total[30m])) > 0.05
        for: 10m
        annotations:
          summary: "Over 5% of the shares of {{ $labels.instance }} earn nothing"
