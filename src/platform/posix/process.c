#include "posix.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define KEPT_OUTPUT ((size_t)4 << 20)
#define POLL_MS 50

typedef struct {
    int ends[2];
    dl_buf text;
} channel;

const char *dl_which(dl_arena *arena, const char *name)
{
    const char *path = dl_getenv(arena, "PATH");
    dl_strs dirs = dl_fields(arena, dl_or(path, "/usr/local/bin:/usr/bin:/bin"), ":");
    DL_EACH (dir, &dirs) {
        const char *program = dl_path_join(arena, *dir, name);
        if (dl_is_file(program) && access(program, X_OK) == 0) {
            return program;
        }
    }
    return NULL;
}

static bool same_variable(const char *a, const char *b)
{
    size_t length = strcspn(a, "=");
    return length == strcspn(b, "=") && strncmp(a, b, length) == 0;
}

static char **environment(dl_arena *arena, const dl_command *command)
{
    dl_strs all = {0};
    for (char **entry = environ; *entry && !command->env_is_whole; entry++) {
        DL_PUSH(arena, &all, *entry);
    }
    DL_EACH (change, &command->env) {
        size_t kept = 0;
        DL_EACH (entry, &all) {
            if (!same_variable(*entry, *change)) {
                all.items[kept++] = *entry;
            }
        }
        all.len = kept;
        if (strchr(*change, '=')) {
            DL_PUSH(arena, &all, *change);
        }
    }
    DL_PUSH(arena, &all, NULL);
    return (char **)all.items;
}

static void close_end(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

static void close_channel(void *resource)
{
    channel *each = resource;
    close_end(&each->ends[0]);
    close_end(&each->ends[1]);
}

static channel *open_channel(dl_arena *scratch, dl_arena *arena)
{
    channel *made = DL_NEW(scratch, channel);
    made->text.arena = arena;
    if (pipe2(made->ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    dl_defer(scratch, close_channel, made);
    return made;
}

typedef struct {
    const dl_command *command;
    const char *program;
    char **argv, **envp;
    channel *in, *out, *err, *failure;
    dl_identity identity;
    pid_t pid;
} child;

/* Returns only if it fails. */
static void execute(const child *run)
{
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    if (!run->command->dir || chdir(run->command->dir) == 0) {
        execve(run->program, run->argv, run->envp);
    }
}

/* Between fork and exec, only async-signal-safe calls are allowed. */
static _Noreturn void become(const child *run)
{
    const dl_command *command = run->command;
    bool is_ready = !command->isolated || dl_isolate_self(&run->identity, &command->hidden);
    if (is_ready && command->output != DL_OUTPUT_INHERIT) {
        setpgid(0, 0);                    /* so that its children can be killed with it */
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* pip must not keep writing if dlenv dies */
        dup2(run->in->ends[0], STDIN_FILENO);
        dup2(run->out->ends[1], STDOUT_FILENO);
        dup2((command->output == DL_OUTPUT_CAPTURE ? run->err : run->out)->ends[1], STDERR_FILENO);
    }
    if (is_ready) {
        execute(run);
    }
    int reason = errno;
    _exit(write(run->failure->ends[1], &reason, sizeof reason) < 0 ? 126 : 127);
}

/* Reads the child's pending output, and returns whether there was any. */
static bool drain(child *run, int timeout_ms)
{
    channel *channels[] = {run->out, run->err};
    struct pollfd fds[] = {{run->out->ends[0], POLLIN, 0}, {run->err->ends[0], POLLIN, 0}};
    if (poll(fds, 2, timeout_ms) <= 0) {
        return false;
    }
    for (size_t i = 0; i < 2; i++) {
        char buffer[16384];
        dl_buf *text = &channels[i]->text;
        ssize_t count = fds[i].revents ? read(fds[i].fd, buffer, sizeof buffer) : -1;
        if (count == 0) {
            close_end(&channels[i]->ends[0]);
        } else if (count > 0 && run->command->output == DL_OUTPUT_STDERR) {
            fwrite(buffer, 1, (size_t)count, stderr);
        } else if (count > 0) {
            dl_buf_add(text, buffer, (size_t)count);
            if (text->len > 2 * KEPT_OUTPUT) {
                memmove(text->data, text->data + text->len - KEPT_OUTPUT, KEPT_OUTPUT + 1);
                text->len = KEPT_OUTPUT;
            }
        }
    }
    return true;
}

static int supervise(child *run, dl_outcome *outcome)
{
    const dl_command *command = run->command;
    bool shares_terminal = command->output == DL_OUTPUT_INHERIT, told = false;
    uint64_t start = dl_clock_ms();
    int status = 0, pause_ms = 1;
    while (waitpid(run->pid, &status, WNOHANG) == 0) {
        outcome->timed_out |= command->timeout_ms && dl_clock_ms() - start > command->timeout_ms;
        if (outcome->timed_out || (dl_interrupted() && !shares_terminal)) {
            kill(shares_terminal ? run->pid : -run->pid, SIGKILL);
        } else if (dl_interrupted() && !told && tcgetpgrp(STDIN_FILENO) != getpgrp()) {
            told = kill(run->pid, SIGTERM) == 0; /* no terminal has sent it the signal */
        }
        pause_ms = drain(run, pause_ms) ? 1 : DL_MIN(pause_ms * 2, POLL_MS);
    }
    /* A grandchild may hold the pipes open, so read only what is pending, not until EOF. */
    for (int i = 0; i < 64 && drain(run, 0); i++) {
    }
    return status;
}

static const char *tail(dl_buf *text)
{
    return dl_buf_str(text) + (text->len > KEPT_OUTPUT ? text->len - KEPT_OUTPUT : 0);
}

dl_status dl_run(dl_arena *arena, const dl_command *command, dl_outcome *outcome, dl_error *err)
{
    DL_SCRATCH(scratch);
    *outcome = (dl_outcome){.out = "", .err = ""};
    const char *name = command->argv.items[0];
    dl_strs argv = dl_strs_of(scratch, command->argv.items, command->argv.len);
    DL_PUSH(scratch, &argv, NULL);
    child run = {
        .command = command,
        .program = strchr(name, '/') ? name : dl_which(scratch, name),
        .argv = (char **)argv.items,
        .envp = environment(scratch, command),
        .identity = dl_own_identity(),
        .in = open_channel(scratch, arena),
        .out = open_channel(scratch, arena),
        .err = open_channel(scratch, arena),
        .failure = open_channel(scratch, arena),
    };
    if (!run.program) {
        return dl_fail(err, DL_EFAIL, "cannot run %s: it is not on PATH", name);
    }
    fflush(NULL);
    if (command->takes_over) {
        execute(&run);
        return dl_fail_errno(err, "run", name);
    }
    if (!run.in || !run.out || !run.err || !run.failure || (run.pid = fork()) < 0) {
        return dl_fail_errno(err, "run", name);
    }
    if (run.pid == 0) {
        become(&run);
    }
    close_channel(run.in);
    close_end(&run.out->ends[1]);
    close_end(&run.err->ends[1]);
    close_end(&run.failure->ends[1]);
    int reason = 0;
    bool started = read(run.failure->ends[0], &reason, sizeof reason) <= 0;
    int status = supervise(&run, outcome);
    if (!started) {
        errno = reason;
        return dl_fail_errno(err, "run", name);
    }
    outcome->crashed = WIFSIGNALED(status) && !outcome->timed_out;
    outcome->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    outcome->out = tail(&run.out->text);
    outcome->err = tail(&run.err->text);
    if (command->output == DL_OUTPUT_INHERIT) {
        return DL_OK;
    }
    return dl_check_interrupt(err);
}
