;; Marks a region, and by its argument opens a file `before` it, `during` it or `never`, or does
;; `create` one during it.
(module
  (import "bench" "start" (func $start))
  (import "bench" "end" (func $end))
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $fd_prestat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "input")
  (data (i32.const 8) "other")

  ;; The last preopened folder, since some runtimes put one of their own first.
  (func $folder (result i32) (local $fd i32)
    (local.set $fd (i32.const 2))
    (loop $next
      (local.set $fd (i32.add (local.get $fd) (i32.const 1)))
      (br_if $next (i32.eqz (call $fd_prestat_get (local.get $fd) (i32.const 16)))))
    (i32.sub (local.get $fd) (i32.const 1)))

  (func $open (param $name i32) (param $flags i32)
    (drop (call $path_open (call $folder) (i32.const 0) (local.get $name) (i32.const 5) (local.get $flags)
      (i64.const 66 (; to read and write ;)) (i64.const 0) (i32.const 0) (i32.const 16))))

  (func (export "_start") (local $letter i32) (local $turns i32)
    (drop (call $args_get (i32.const 32) (i32.const 64)))
    (local.set $letter (i32.load8_u (i32.load (i32.const 36))))
    (if (i32.eq (local.get $letter) (i32.const 0x62 (; b ;))) (then (call $open (i32.const 0) (i32.const 0))))
    (call $start)
    (if (i32.eq (local.get $letter) (i32.const 0x64 (; d ;))) (then (call $open (i32.const 0) (i32.const 0))))
    (if (i32.eq (local.get $letter) (i32.const 0x63 (; c ;))) (then (call $open (i32.const 8) (i32.const 1))))
    (loop $turn
      (br_if $turn (i32.lt_u (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 10_000_000))))
    (call $end)))
