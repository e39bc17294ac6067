// The machine's vector of doubles and the few operations on it that Cython cannot spell.
// Arithmetic and comparisons come with the GCC/Clang vector extensions.
#ifndef POSTERITY_LANES_H
#define POSTERITY_LANES_H
#include <cmath>
#include <cstdint>
#include <cstring>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lanes {

#if defined(__AVX512F__)
constexpr int WIDTH = 8;
#define POSTERITY_X86(operation) _mm512_##operation
#elif defined(__AVX2__)
constexpr int WIDTH = 4;
#define POSTERITY_X86(operation) _mm256_##operation
#else
constexpr int WIDTH = 2;
#if defined(__x86_64__)
#define POSTERITY_X86(operation) _mm_##operation
#endif
#endif

typedef double Lanes __attribute__((vector_size(8 * WIDTH)));
typedef uint64_t Bits __attribute__((vector_size(8 * WIDTH)));
typedef decltype(Lanes{} < Lanes{}) Mask;

inline Lanes splat(Lanes x) { return x; }
inline Lanes splat(double x) { return x - Lanes{}; }
inline Bits splat_bits(uint64_t x) { return x + Bits{}; }
inline Lanes load(const double* from) { Lanes x; std::memcpy(&x, from, sizeof x); return x; }
inline Bits load_bits(const uint64_t* from) { Bits x; std::memcpy(&x, from, sizeof x); return x; }
inline void store(double* to, Lanes x) { std::memcpy(to, &x, sizeof x); }
inline Bits as_bits(Lanes x) { return (Bits)x; }
inline Lanes as_lanes(Bits x) { return (Lanes)x; }
inline Lanes absolute(Lanes x) { return as_lanes(as_bits(x) & (~0ULL >> 1)); }

#if defined(__x86_64__) && !defined(__AVX2__)
// SSE2 has no blend; left to itself, GCC would branch on every lane.
inline Lanes blend(Mask m, Lanes a, Lanes b) {
    return _mm_or_pd(_mm_and_pd((Lanes)m, a), _mm_andnot_pd((Lanes)m, b));
}
#else
inline Lanes blend(Mask m, Lanes a, Lanes b) { return m ? a : b; }
#endif
template <class A, class B> inline Lanes where(Mask m, A a, B b) { return blend(m, splat(a), splat(b)); }

// minimum and maximum give their second argument when either is NaN.
#if defined(__x86_64__)
inline Lanes root(Lanes x) { return POSTERITY_X86(sqrt_pd)(x); }
template <class A> inline Lanes minimum(A a, Lanes b) { return POSTERITY_X86(min_pd)(splat(a), b); }
template <class A> inline Lanes maximum(A a, Lanes b) { return POSTERITY_X86(max_pd)(splat(a), b); }
#else
inline Lanes root(Lanes x) { return Lanes{std::sqrt(x[0]), std::sqrt(x[1])}; }
template <class A> inline Lanes minimum(A a, Lanes b) { return where(a < b, a, b); }
template <class A> inline Lanes maximum(A a, Lanes b) { return where(a > b, a, b); }
#endif

// Bit i of the result is lane i of the mask.
#if defined(__AVX512F__)
inline unsigned mask_bits(Mask m) { return _mm512_movepi64_mask((__m512i)m); }
#elif defined(__x86_64__)
inline unsigned mask_bits(Mask m) { return POSTERITY_X86(movemask_pd)((Lanes)m); }
#else
inline unsigned mask_bits(Mask m) { return (m[0] & 1) | (m[1] & 2); }
#endif
inline bool any_lane(Mask m) { return mask_bits(m) != 0; }
inline bool all_lanes(Mask m) { return mask_bits(m) == (1u << WIDTH) - 1; }
inline double lane_sum(Lanes x) {
    double sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += x[i];
    return sum;
}

#if defined(__AVX512F__)
inline Lanes floor(Lanes x) { return _mm512_floor_pd(x); }
#elif defined(__AVX2__)
inline Lanes floor(Lanes x) { return _mm256_floor_pd(x); }
#else
inline Lanes floor(Lanes x) {
    Lanes shift = where(x < 0.0, -0x1p52, 0x1p52);
    Lanes nearest = where(absolute(x) < 0x1p52, (x + shift) - shift, x);
    return where(nearest > x, nearest - 1.0, nearest);
}
#endif

// For positive finite x, to a few ulps. Newton's steps are quicker than a root and a division.
#if defined(__AVX512F__)
inline Lanes reciprocal_root(Lanes x) {
    Lanes y = _mm512_rsqrt14_pd(x);
    y += 0.5 * y * (1.0 - x * y * y);
    return y + 0.5 * y * (1.0 - x * y * y);
}
#else
inline Lanes reciprocal_root(Lanes x) { return 1.0 / root(x); }
#endif

// Lanes in an array that may be unaligned or hold integers, such as NumPy's.
typedef Lanes Slot __attribute__((aligned(8), may_alias));
typedef Bits BitsSlot __attribute__((aligned(8), may_alias));

// For whole numbers that fit in an int64.
#if defined(__x86_64__) && !defined(__AVX512F__)
// There is no instruction for this. Adding 1.5 * 2^52 leaves each half in a double's low bits.
inline Bits as_integers(Lanes x) {
    Lanes high = x * 0x1p-32 + 0x1.8p52, low = (x - (high - 0x1.8p52) * 0x1p32) + 0x1.8p52;
    return (as_bits(high) << 32) + (as_bits(low) - as_bits(splat(0x1.8p52)));
}
#else
inline Bits as_integers(Lanes x) { return (Bits)__builtin_convertvector(x, Mask); }
#endif
inline Mask signed_less(Bits a, Bits b) { return (Mask)a < (Mask)b; }

// Rotates each lane left by three bytes. AVX2 has no rotation, but one byte shuffle does it.
#if defined(__AVX2__) && !defined(__AVX512F__)
inline Bits rotate_24(Bits x) {
    const Bits order = {0x0403020100070605, 0x0C0B0A09080F0E0D, 0x0403020100070605, 0x0C0B0A09080F0E0D};
    return (Bits)_mm256_shuffle_epi8((__m256i)x, (__m256i)order);
}
#else
inline Bits rotate_24(Bits x) { return x << 24 | x >> 40; }
#endif

// Lane i is the element of `from` at index[i].
template <class Index> inline Lanes gather(const void* from, Index index) {
    typedef double Word __attribute__((may_alias));
    Lanes x = {};
    for (int i = 0; i < WIDTH; i++) x[i] = static_cast<const Word*>(from)[index[i]];
    return x;
}

// Gathers from[index[i]] and from[index[i] + 1], with one load for each pair.
inline void gather_pairs(const double* from, const uint64_t* index, Lanes* first, Lanes* second) {
#if defined(__AVX2__)
    auto two = [&](int i) { return _mm256_loadu2_m128d(from + index[i + 2], from + index[i]); };
#if defined(__AVX512F__)
    auto pairs = [&](int i) { return _mm512_insertf64x4(_mm512_castpd256_pd512(two(i)), two(i + 4), 1); };
#else
    auto pairs = two;
#endif
    Lanes even = pairs(0), odd = pairs(1);
    *first = POSTERITY_X86(unpacklo_pd)(even, odd);
    *second = POSTERITY_X86(unpackhi_pd)(even, odd);
#else
    Lanes even = load(from + index[0]), odd = load(from + index[1]);
    *first = Lanes{even[0], odd[0]};
    *second = Lanes{even[1], odd[1]};
#endif
}

struct SetLanes {
    uint16_t lanes[1 << WIDTH][WIDTH] = {};
    uint8_t count[1 << WIDTH] = {};
    constexpr SetLanes() {
        for (int mask = 0; mask < 1 << WIDTH; mask++)
            for (int i = 0; i < WIDTH; i++)
                if (mask >> i & 1) lanes[mask][count[mask]++] = i;
    }
};

// Lists first + i for each set lane i, without a branch, and returns how many there are.
// It may write WIDTH entries.
inline int list_lanes(uint16_t* to, Mask m, uint16_t first) {
    static constexpr SetLanes table;
    uint16_t __attribute__((vector_size(2 * WIDTH))) listed;
    std::memcpy(&listed, table.lanes[mask_bits(m)], sizeof listed);
    listed += first;
    std::memcpy(to, &listed, sizeof listed);
    return table.count[mask_bits(m)];
}

// c0 + c1 x + c2 x^2 + ..., two terms a step to halve the chain of dependent operations.
inline Lanes pairs(Lanes, Lanes, double c0) { return splat(c0); }
inline Lanes pairs(Lanes x, Lanes, double c0, double c1) { return c0 + c1 * x; }
template <class... Rest> inline Lanes pairs(Lanes x, Lanes square, double c0, double c1, Rest... rest) {
    return (c0 + c1 * x) + square * pairs(x, square, rest...);
}
template <class... Rest> inline Lanes polynomial(Lanes x, double c0, Rest... rest) {
    return c0 + x * pairs(x, x * x, rest...);
}

// The same in blocks of eight terms, which do not wait for one another.
template <class... Rest>
inline Lanes long_polynomial(Lanes x, double c0, double c1, double c2, double c3, double c4, double c5,
                             double c6, double c7, Rest... rest) {
    Lanes square = x * x, fourth = square * square;
    Lanes higher = pairs(x, square, c4, c5, c6, c7);
    if constexpr (sizeof...(rest) >= 8) higher += fourth * long_polynomial(x, rest...);
    else if constexpr (sizeof...(rest) > 0) higher += fourth * pairs(x, square, rest...);
    return c0 + (x * pairs(x, square, c1, c2, c3) + fourth * higher);
}

}  // namespace lanes
#endif
