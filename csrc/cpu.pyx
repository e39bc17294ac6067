"""Asks the CPU which builds it can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define CPU_SUPPORTS(feature) __builtin_cpu_supports(feature)
    #else
    #define CPU_SUPPORTS(feature) 0
    #endif
    """
    bint supports "CPU_SUPPORTS"(const char*)
    const char* AVX2 '"avx2"'
    const char* FMA '"fma"'
    const char* AVX512F '"avx512f"'
    const char* AVX512DQ '"avx512dq"'
    const char* AVX512VL '"avx512vl"'
    const char* AVX512BW '"avx512bw"'


def runnable_builds():
    """The builds that this CPU runs, fastest first."""
    if not (supports(AVX2) and supports(FMA)):
        return ("baseline",)
    if supports(AVX512F) and supports(AVX512DQ) and supports(AVX512VL) and supports(AVX512BW):
        return ("avx512", "avx2", "baseline")
    return ("avx2", "baseline")
