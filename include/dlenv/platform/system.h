/* This process and the machine that it runs on. */
#ifndef DLENV_PLATFORM_SYSTEM_H
#define DLENV_PLATFORM_SYSTEM_H

#include "dlenv/base.h"

typedef enum { DL_LINUX, DL_WINDOWS } dl_os;

dl_os dl_host_os(void);
/* "x86_64" or "aarch64". */
const char *dl_host_arch(void) DL_NONNULL;
/* The separator between the entries of PATH: ':' or ';'. */
char dl_path_list_separator(void);

/* Call first. Sets up UTF-8, the console and signals, and returns the arguments as UTF-8. */
dl_strs dl_process_start(dl_arena *arena, int argc, char **argv);
/* After this, the first Ctrl-C or SIGTERM only sets a flag, and a second one ends the process. */
void dl_catch_interrupts(void);
/* Returns an error once an interrupt has been caught. Long loops poll this. */
dl_status dl_check_interrupt(dl_error *err);
bool dl_interrupted(void);
/* If a signal was caught, ends the process with that signal. A shell stops its script only if the
 * child dies of the signal. */
void dl_pass_on_interrupt(void);

/* Returns NULL if the variable is unset or empty. */
const char *dl_getenv(dl_arena *arena, const char *name);
/* The running program's file, or NULL. */
const char *dl_program_path(dl_arena *arena);
/* Where programs keep a user's data ($XDG_DATA_HOME, %LOCALAPPDATA%), or NULL. */
const char *dl_user_data_dir(dl_arena *arena);
/* Where huggingface_hub keeps a user's cache and token, or NULL. */
const char *dl_huggingface_home(dl_arena *arena);
const char *dl_temp_dir(dl_arena *arena) DL_NONNULL;

/* Returns the width of the terminal behind stdin, stdout or stderr; 0 if it is not a terminal. */
unsigned dl_terminal_width(FILE *stream);

/* Returns the milliseconds on a monotonic clock with an arbitrary start. */
uint64_t dl_clock_ms(void);
void dl_sleep_ms(uint32_t milliseconds);
void dl_random_bytes(void *buffer, size_t size);

/* Converts UTF-16 with a byte-order mark to UTF-8 without one. Returns NULL if it is malformed. */
char *dl_from_utf16(dl_arena *arena, const void *bytes, size_t size);

#endif
