#pragma once

#include "lib/core/operation.hpp"

namespace gpukit {

Declaration declare_matmul();
Declaration declare_solve();
Declaration declare_transpose();
Declaration declare_fft();
Declaration declare_spectrogram();
Declaration declare_convolve();
Declaration declare_sobel();
Declaration declare_rotate();
Declaration declare_resize();
Declaration declare_find();
Declaration declare_mandelbrot();
Declaration declare_sparse_solve();
Declaration declare_eval();
Declaration declare_select();
Declaration declare_sort();
Declaration declare_scan();
Declaration declare_slice();
Declaration declare_stack();
Declaration declare_kernel();
Declaration declare_gen();
Declaration declare_convert();
Declaration declare_info();
Declaration declare_compare();

// In the order of --help.
inline Catalogue make_catalogue() {
  return {declare_matmul(),     declare_solve(),        declare_transpose(), declare_fft(),    declare_spectrogram(),
          declare_convolve(),   declare_sobel(),        declare_rotate(),    declare_resize(), declare_find(),
          declare_mandelbrot(), declare_sparse_solve(), declare_eval(),      declare_select(), declare_sort(),
          declare_scan(),       declare_slice(),        declare_stack(),     declare_kernel(), declare_gen(),
          declare_convert(),    declare_info(),         declare_compare()};
}

}  // namespace gpukit
