// Compiles a loop once for each width of vector unit, and runs the one that this CPU has.
#pragma once

namespace gpukit {

#ifdef __x86_64__
inline bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
inline bool has_avx512() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

// `flatten` inlines all that the body calls, so that it too is compiled for the target.
template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] void with_avx512(const Body& body) {
  body();
}

template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body) {
  body();
}
#endif

template <class Body>
void vectorised(const Body& body) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)  // one form is enough to find a bad access
  if (has_avx512()) {
    with_avx512(body);
    return;
  }
  if (has_avx2()) {
    with_avx2(body);
    return;
  }
#endif
  body();
}

// 32 bytes of T, with arithmetic lane by lane.
template <class T>
struct Simd {
  using Vector [[gnu::vector_size(32)]] = T;
  static constexpr int kLanes = 32 / sizeof(T);
};

}  // namespace gpukit
