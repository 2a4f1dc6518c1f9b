#include "posix.h"

#include <iconv.h>
#include <locale.h>
#include <openssl/rand.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <time.h>

static atomic_int interrupted; /* the number of the signal received, or 0 */
static const char *started_as;

dl_os dl_host_os(void)
{
    return DL_LINUX;
}

const char *dl_host_arch(void)
{
#ifdef __aarch64__
    return "aarch64";
#else
    return "x86_64";
#endif
}

char dl_path_list_separator(void)
{
    return ':';
}

dl_strs dl_process_start(dl_arena *arena, int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* libarchive converts file names to this encoding */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if inherited as ignored, children's exit statuses are lost */
    /* Reopen closed standard streams, or a file could get that descriptor and our messages. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            open("/dev/null", O_RDONLY);
        }
    }
    started_as = argv[0];
    return dl_strs_of(arena, (const char *const *)argv, (size_t)argc);
}

static void on_interrupt(int number)
{
    interrupted = number;
}

void dl_catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool dl_interrupted(void)
{
    return interrupted != 0;
}

void dl_pass_on_interrupt(void)
{
    if (interrupted) {
        raise(interrupted); /* the handler was one-shot, so this ends the process */
    }
}

dl_status dl_check_interrupt(dl_error *err)
{
    if (!interrupted) {
        return DL_OK;
    }
    return dl_fail(err, DL_EFAIL, "interrupted");
}

const char *dl_getenv(dl_arena *arena, const char *name)
{
    const char *value = getenv(name);
    if (value && *value) {
        return dl_strdup(arena, value);
    }
    return NULL;
}

const char *dl_program_path(dl_arena *arena)
{
    const char *path = dl_path_real(arena, "/proc/self/exe");
    if (path || !started_as) {
        return path;
    }
    /* A chroot may have no /proc. */
    path = strchr(started_as, '/') ? started_as : dl_which(arena, started_as);
    if (!path) {
        return NULL;
    }
    return dl_path_real(arena, path);
}

const char *dl_user_data_dir(dl_arena *arena)
{
    const char *data = dl_getenv(arena, "XDG_DATA_HOME"), *home = dl_getenv(arena, "HOME");
    if (data || !home) {
        return data;
    }
    return dl_path_join(arena, home, ".local/share");
}

const char *dl_temp_dir(dl_arena *arena)
{
    const char *dir = dl_getenv(arena, "TMPDIR");
    return dl_or(dir, "/tmp");
}

unsigned dl_terminal_width(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0) {
        return 0;
    }
    return size.ws_col > 0 ? size.ws_col : 80;
}

uint64_t dl_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void dl_sleep_ms(uint32_t milliseconds)
{
    struct timespec pause = {milliseconds / 1000, (long)(milliseconds % 1000) * 1000000};
    nanosleep(&pause, NULL);
}

void dl_random_bytes(void *buffer, size_t size)
{
    if (RAND_bytes(buffer, (int)size) != 1) {
        abort();
    }
}

char *dl_from_utf16(dl_arena *arena, const void *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return NULL;
    }
    size_t room = size * 2;
    char *text = dl_alloc(arena, room + 1, 1), *in = (char *)bytes, *out = text;
    size_t result = iconv(converter, &in, &size, &out, &room);
    iconv_close(converter);
    return result == (size_t)-1 ? NULL : text;
}
