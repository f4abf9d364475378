;; Timing what lies between `bench.start` and `bench.end`. Several regions add up.

(global $is_open (mut i32) (i32.const 0))
(global $has_closed (mut i32) (i32.const 0))
(global $opened_at (mut i64) (i64.const 0))
(global $region_ns (mut i64) (i64.const 0))

(func $open_region
  (if (global.get $is_open) (then (call $fail_order)))
  (global.set $is_open (i32.const 1))
  (global.set $opened_at (call $now)))

(func $close_region
  (if (i32.eqz (global.get $is_open)) (then (call $fail_order)))
  (global.set $region_ns (i64.add (global.get $region_ns) (call $since (global.get $opened_at))))
  (global.set $is_open (i32.const 0))
  (global.set $has_closed (i32.const 1)))

;; Without a whole region nothing is reported, which leaves the program's own error in sight.
(func $report_region
  (if (i32.and (global.get $has_closed) (i32.eqz (global.get $is_open)))
    (then (call $report_batch (i64.const 1) (global.get $region_ns))
          (call $say_done))))

(func $return_from_program
  (if (i32.or (global.get $is_open) (i32.eqz (global.get $has_closed)))
    (then (call $fail_order)))
  (call $report_region))
