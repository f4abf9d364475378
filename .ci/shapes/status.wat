;; Exits with 7 from its start function, and has neither a memory nor an export.
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (func $answer (call $exit (i32.const 7)))
  (start $answer))
