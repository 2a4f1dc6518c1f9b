/* Loading shared libraries, and the few other system calls that dlenv-selftest needs. This is kept
 * separate because dlenv-selftest links nothing else of the library, and a static dlenv cannot load
 * shared libraries. */
#ifndef DLENV_PLATFORM_DYNLIB_H
#define DLENV_PLATFORM_DYNLIB_H

#include <stdbool.h>
#include <stddef.h>

#define DL_PATH_SIZE 4096

typedef struct dl_dynlib dl_dynlib;
typedef void (*dl_function)(void);

/* Whether libraries are named as DLLs. */
extern const bool dl_dynlib_windows;

/* Call first. Returns the arguments as UTF-8, and stops the system from showing error dialogs. */
char **dl_dynlib_start(int *argc, char **argv);

/* Loads a library by path, or by a bare name for the system to search. Libraries stay loaded. If it
 * returns NULL, dl_dynlib_error returns the reason, which is valid until the next call. */
dl_dynlib *dl_dynlib_open(const char *name);
const char *dl_dynlib_error(void);
/* Whether the last dl_dynlib_open failed because of an undefined symbol. */
bool dl_dynlib_lacked_symbol(void);
dl_function dl_dynlib_function(dl_dynlib *library, const char *name);
/* Adds `dir` to the search path for dependencies, on systems where a running process can do so. */
void dl_dynlib_search_in(const char *dir);

/* These write the real path of a loaded library, or of the file `name`, with links resolved and `/`
 * as the separator. They return false if there is no such path. */
bool dl_dynlib_path(dl_dynlib *library, char path[DL_PATH_SIZE]);
bool dl_dynlib_resolve(const char *name, char path[DL_PATH_SIZE]);
/* Calls `visit` for each library now in the process. */
void dl_dynlib_each(void (*visit)(void *user, const char *path), void *user);

/* Starts a watchdog. Unless cancelled within `seconds`, it writes the message to stderr and ends
 * the process, even one that is blocked. `message` must stay valid until then. */
void dl_dynlib_exit_after(unsigned seconds, const char *message, int code);
void dl_dynlib_cancel_exit(void);

/* Returns the seconds on a monotonic clock with an arbitrary start. */
double dl_dynlib_seconds(void);

#endif
