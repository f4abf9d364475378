;; Declares a call that the WASI of older JavaScript runtimes lacks, and never makes it.
(module
  (import "wasi_snapshot_preview1" "sock_accept"
    (func $accept (param $socket i32) (param $flags i32) (param $result i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start") nop))
