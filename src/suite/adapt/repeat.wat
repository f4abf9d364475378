;; Calling one function again and again, by the line protocol, as `wasmdig.h` does for C.
;; It needs `$time`, which makes a number of calls and gives their nanoseconds.

;; Each is -1 if it was not given.
(global $warmup_ns (mut i64) (i64.const -1))
(global $budget_ns (mut i64) (i64.const -1))
(global $takes_turns (mut i64) (i64.const -1))

;; Where the arguments or the variables are, after the list of their addresses.
(global $strings (mut i32) (i32.const 0))
(global $strings_end (mut i32) (i32.const 0))

(global $turn (mut i64) (i64.const 0))

(func $check_settings (param $errno i32)
  (if (local.get $errno) (then (call $fail_settings))))

;; Takes the count and the size of the strings from the addresses 16 and 20.
(func $place_strings
  (global.set $strings (i32.add (i32.const 32) (i32.shl (call $load32 (i32.const 16)) (i32.const 2))))
  (global.set $strings_end (i32.add (global.get $strings) (call $load32 (i32.const 20)))))

;; Borrowing goes in steps of 64 bytes, and a search reads a little past the end.
(func $check_room
  (call $check_settings
    (i64.gt_u (i64.add (i64.extend_i32_u (global.get $strings_end)) (i64.const 64))
              (call $memory_bytes))))

(func $with_digit (param $number i64) (param $byte i32) (result i64)
  (i64.add (i64.mul (local.get $number) (i64.const 10))
           (i64.extend_i32_u (i32.sub (local.get $byte) (i32.const 0x30)))))

;; The number in the last string that begins with a key, or -1. A key has 8 to 16 bytes, and is
;; given as its first eight and its last eight.
(func $setting (param $first i64) (param $last i64) (param $length i32) (result i64)
  (local $at i32) (local $found i64)
  (local.set $found (i64.const -1))
  (local.set $at (global.get $strings))
  (loop $string
    (if (i32.ge_u (local.get $at) (global.get $strings_end)) (then (return (local.get $found))))
    (if (i32.and
          (i64.eq (local.get $first) (call $load64 (local.get $at)))
          (i64.eq (local.get $last)
            (call $load64 (i32.add (local.get $at) (i32.sub (local.get $length) (i32.const 8))))))
      (then
        (local.set $at (i32.add (local.get $at) (local.get $length)))
        (local.set $found (i64.const 0))
        (loop $digit
          (if (call $load8 (local.get $at))
            (then (local.set $found (call $with_digit (local.get $found) (call $load8 (local.get $at))))
                  (local.set $at (i32.add (local.get $at) (i32.const 1)))
                  (br $digit))))))
    (loop $byte
      (call $load8 (local.get $at))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $byte))
    (br $string))
  (unreachable))

;; Waits for a line of standard input, and sets $turn to its number, or to 0 at the end.
(func $read_turn (local $errno i32) (local $at i32) (local $end i32)
  (global.set $turn (i64.const 0))
  (loop $read
    (call $describe (i32.const 32) (i32.const 64))
    (local.set $errno (call $fd_read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 24)))
    (br_if $read (call $is_passing (local.get $errno)))
    (if (local.get $errno) (then (call $fail_turn)))
    (local.set $at (i32.const 32))
    (local.set $end (i32.add (local.get $at) (call $load32 (i32.const 24))))
    (if (i32.eq (local.get $at) (local.get $end))
      (then (global.set $turn (i64.const 0)) (return)))
    (loop $byte
      (if (i32.eq (call $load8 (local.get $at)) (i32.const 10)) (then (return)))
      (global.set $turn (call $with_digit (global.get $turn) (call $load8 (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $byte (i32.lt_u (local.get $at) (local.get $end))))
    (br $read)))

(func $take_turns
  (call $say_memory)
  (call $say_ready)
  (loop $next
    (call $await_turn)
    (if (i64.eqz (global.get $turn)) (then (return)))
    (call $report_batch (global.get $turn) (call $time (global.get $turn)))
    (br $next)))

;; Batches double until they last a 30th of the budget, and at least a millisecond.
(func $run_alone (param $spent_ns i64) (local $steady_ns i64) (local $count i64) (local $ns i64)
  (local.set $count (i64.const 1))
  (loop $next
    (local.set $ns (call $time (local.get $count)))
    (call $report_batch (local.get $count) (local.get $ns))
    (if (i64.ge_s (local.get $spent_ns) (global.get $warmup_ns))
      (then
        (local.set $steady_ns (i64.add (local.get $steady_ns) (local.get $ns)))
        (if (i32.and (i64.ge_s (local.get $steady_ns) (global.get $budget_ns))
                     (i64.ge_s (local.get $ns) (i64.const 1_000_000)))
          (then (return)))))
    (local.set $spent_ns (i64.add (local.get $spent_ns) (local.get $ns)))
    (if (i32.or (i64.lt_s (local.get $ns) (i64.const 1_000_000))
                (i64.lt_s (i64.mul (local.get $ns) (i64.const 30)) (global.get $budget_ns)))
      (then (local.set $count (i64.shl (local.get $count) (i64.const 1)))))
    (br $next)))

;; Without a budget, the one call and its result are all that is wanted.
(func $repeat (local $cold_ns i64)
  ;; A runtime may set up its clock on first use, which is not the function's cost.
  (drop (call $now))
  (local.set $cold_ns (call $time (i64.const 1)))
  (call $print_result)
  (if (i64.lt_s (global.get $budget_ns) (i64.const 0)) (then (return)))
  (global.set $batch_ns (local.get $cold_ns))
  (call $say_cold)
  (if (i64.ge_s (global.get $takes_turns) (i64.const 0))
    (then (call $take_turns))
    (else (call $run_alone (local.get $cold_ns))))
  (call $say_done))
