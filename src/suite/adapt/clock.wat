;; The clock, and the report of a batch. It needs `$say_batch` and `$fail_clock`.

(global $batch_count (mut i64) (i64.const 0))
(global $batch_ns (mut i64) (i64.const 0))

;; Nanoseconds on the monotonic clock. It borrows one word of the memory.
(func $now (result i64) (local $saved i64)
  (local.set $saved (call $load64 (i32.const 16)))
  (if (call $clock_time_get (i32.const 1) (i64.const 1) (i32.const 16))
    (then (call $fail_clock)))
  (call $load64 (i32.const 16))
  (call $store64 (i32.const 16) (local.get $saved)))

(func $since (param $start i64) (result i64) (local $ns i64)
  (local.set $ns (i64.sub (call $now) (local.get $start)))
  (if (i64.lt_s (local.get $ns) (i64.const 0))
    (then (call $fail_clock)))
  (local.get $ns))

(func $report_batch (param $count i64) (param $ns i64)
  (global.set $batch_count (local.get $count))
  (global.set $batch_ns (local.get $ns))
  (call $say_batch))
