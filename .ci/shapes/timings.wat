;; Prints three timings, each with a name and a unit.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\2e\00\00\00")
  (data (i32.const 16) "parse: 1.25 ms\nsort: 340 us\nhash: 250.0 MB/s\n\n")
  (func (export "_start")
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
