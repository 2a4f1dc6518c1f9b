/* Errors. A function that can fail returns a dl_status and fills the caller's dl_error. */
#ifndef DLENV_BASE_ERROR_H
#define DLENV_BASE_ERROR_H

#include <stdio.h>

/* MinGW's C99 printf needs its own format name, since plain `printf` means Microsoft's dialect. */
#ifdef __MINGW_PRINTF_FORMAT
#define DL_PRINTF(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#else
#define DL_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif

/* The values are the programs' exit codes. */
typedef enum {
    DL_OK = 0,
    DL_EFAIL = 1,
    DL_EUSAGE = 2,
    DL_ENOFIT = 3,
    DL_ENETWORK = 4,
    DL_EINTEGRITY = 5,
    DL_ECHECK = 6,
    DL_ENOGPU = 7,
} dl_status;

/* Holds no pointers, so it can be copied between threads. Text that is too long is truncated. */
typedef struct {
    dl_status status;
    char message[4096]; /* what failed and why: lower case, no full stop, may span lines */
    char hint[1024];    /* the next step, or empty */
} dl_error;

/* Arguments may point into err itself. */
void dl_error_set(dl_error *err, dl_status status, const char *format, ...) DL_PRINTF(3, 4);
void dl_error_hint(dl_error *err, const char *format, ...) DL_PRINTF(2, 3);
void dl_error_prefix(dl_error *err, const char *format, ...) DL_PRINTF(2, 3);

/* dl_fail sets the message and clears the hint; dl_hint adds the next step to an error that is
 * already set; dl_wrap puts "context: " before its message. Each evaluates to the error's status:
 * `return dl_fail(err, ...);`. They are macros so that the static analyser can see that this status
 * is never DL_OK. */
static inline dl_status dl_failure(dl_status status)
{
    return status == DL_OK ? DL_EFAIL : status;
}
#define dl_fail(err, code, ...) (dl_error_set(err, code, __VA_ARGS__), dl_failure(code))
#define dl_hint(err, ...) (dl_error_hint(err, __VA_ARGS__), dl_failure((err)->status))
#define dl_wrap(err, ...) (dl_error_prefix(err, __VA_ARGS__), dl_failure((err)->status))

/* Returns from the calling function if `call` fails. Arenas release that function's resources. */
#define DL_TRY(call)                                                                               \
    do {                                                                                           \
        dl_status tried_ = (call);                                                                 \
        if (tried_ != DL_OK) {                                                                     \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

#endif
