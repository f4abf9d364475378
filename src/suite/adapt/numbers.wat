;; Appending numbers to the line of `output.wat`.

;; Appends $digits, with a point before the last $decimals of them.
(func $put_decimal (param $digits i64) (param $decimals i32)
  (if (i32.or (i64.ge_u (local.get $digits) (i64.const 10))
              (i32.gt_s (local.get $decimals) (i32.const 0)))
    (then (call $put_decimal (i64.div_u (local.get $digits) (i64.const 10))
                             (i32.sub (local.get $decimals) (i32.const 1)))))
  (if (i32.eq (local.get $decimals) (i32.const 1))
    (then (call $put (i64.const 0x2e (; . ;)))))
  (call $put (i64.add (i64.const 0x30 (; 0 ;)) (i64.rem_u (local.get $digits) (i64.const 10)))))

(func $put_integer (param $value i64)
  (if (i64.lt_s (local.get $value) (i64.const 0))
    (then (call $put (i64.const 0x2d (; - ;)))
          (local.set $value (i64.sub (i64.const 0) (local.get $value)))))
  (call $put_decimal (local.get $value) (i32.const 0)))

;; Appends the lowest $width bits.
(func $put_hex (param $bits i64) (param $width i64) (local $digit i64)
  (loop $next
    (local.set $width (i64.sub (local.get $width) (i64.const 4)))
    (local.set $digit (i64.and (i64.shr_u (local.get $bits) (local.get $width)) (i64.const 15)))
    (call $put (i64.add (local.get $digit)
      (select (i64.const 0x30 (; 0 ;)) (i64.const 0x57 (; a, less 10 ;))
              (i64.lt_u (local.get $digit) (i64.const 10)))))
    (br_if $next (i64.ne (local.get $width) (i64.const 0)))))

;; Appends a finite number above zero, rounded to as many digits as $limit has zeros.
(func $put_rounded (param $value f64) (param $limit f64) (local $decimals i32) (local $digits i64)
  (loop $shrink
    (if (f64.ge (local.get $value) (local.get $limit))
      (then (local.set $value (f64.div (local.get $value) (f64.const 10)))
            (local.set $decimals (i32.sub (local.get $decimals) (i32.const 1)))
            (br $shrink))))
  (loop $grow
    (if (f64.lt (f64.mul (local.get $value) (f64.const 10)) (local.get $limit))
      (then (local.set $value (f64.mul (local.get $value) (f64.const 10)))
            (local.set $decimals (i32.add (local.get $decimals) (i32.const 1)))
            (br $grow))))
  (local.set $digits (i64.trunc_f64_s (f64.nearest (local.get $value))))
  ;; Zeros at the end go, unless they stand just before the point.
  (loop $trim
    (if (i32.and (i64.eqz (i64.rem_u (local.get $digits) (i64.const 10)))
                 (i32.ne (local.get $decimals) (i32.const 0)))
      (then (local.set $digits (i64.div_u (local.get $digits) (i64.const 10)))
            (local.set $decimals (i32.sub (local.get $decimals) (i32.const 1)))
            (br $trim))))
  (if (i32.le_u (local.get $decimals) (i32.const 16))
    (then (call $put_decimal (local.get $digits) (local.get $decimals)))
    (else (call $put_integer (local.get $digits))
          (call $put (i64.const 0x65 (; e ;)))
          (call $put_integer (i64.extend_i32_s (i32.sub (i32.const 0) (local.get $decimals)))))))

;; Appends a rounded value for people to read, and then its bits, by which results are compared.
;; The bits of a NaN are left out, as runtimes are free to differ in them.
(func $put_float (param $value f64) (param $limit f64) (param $bits i64) (param $width i64)
  (if (f64.ne (local.get $value) (local.get $value))
    (then (call $put (i64.const 0x6e616e (; nan ;))) (return)))
  (if (i64.lt_s (i64.reinterpret_f64 (local.get $value)) (i64.const 0))
    (then (call $put (i64.const 0x2d (; - ;)))))
  (local.set $value (f64.abs (local.get $value)))
  (if (f64.eq (local.get $value) (f64.const inf))
    (then (call $put (i64.const 0x666e69 (; inf ;))) (return)))
  (if (f64.eq (local.get $value) (f64.const 0))
    (then (call $put_integer (i64.const 0)))
    (else (call $put_rounded (local.get $value) (local.get $limit))))
  ;; A space, an opening bracket and 0x.
  (call $put (i64.const 0x78302820))
  (call $put_hex (local.get $bits) (local.get $width))
  (call $put (i64.const 0x29)))
