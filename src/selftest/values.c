/* Test data, and its comparison with what the GPU gives back. */
#include <math.h>

#include "selftest.h"

/* Correct results are whole numbers, so this cannot confuse one with another. */
#define TOLERANCE 0.01F

void st_fill(float *values, size_t count, uint32_t seed)
{
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525U + 1013904223U;
        values[i] = (float)((int)((seed >> 16) % 7) - 3);
    }
}

bool st_compare(const float *got, const float *expected, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(got[i] - expected[i]) <= TOLERANCE)) {
            return st_fail("wrong result: value %u of %u is %g on the GPU and %g on the CPU",
                           (unsigned)i, (unsigned)count, (double)got[i], (double)expected[i]);
        }
    }
    return true;
}

/* Exact for the whole numbers up to 2048. */
uint16_t st_to_half(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (value == 0) {
        return 0;
    }
    return (uint16_t)((bits >> 16 & 0x8000) | ((bits >> 23 & 0xff) - 112) << 10 |
                      (bits >> 13 & 0x3ff));
}

float st_from_half(uint16_t half)
{
    int exponent = half >> 10 & 0x1f;
    int fraction = half & 0x3ff;
    float size = ldexpf((float)(fraction | 0x400), exponent - 25);
    if (exponent == 0x1f) {
        size = NAN;
    } else if (exponent == 0) {
        size = ldexpf((float)fraction, -24);
    }
    return half & 0x8000 ? -size : size;
}
