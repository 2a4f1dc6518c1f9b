/* Starts a program, gathers its output and waits for it. */
#include "launch.h"

#define KEPT_OUTPUT (4 * DL_MIB)
#define PIPE_SIZE (256 * DL_KIB)
#define POLL_MS 10

enum { INPUT_STREAM, OUTPUT_STREAM, ERROR_STREAM, STREAMS };

typedef struct {
    HANDLE pipe; /* our end, or NULL */
    dl_buf text;
} capture;

typedef struct {
    dl_arena *scratch; /* closes every handle */
    HANDLE streams[STREAMS];
    capture out, err;
    HANDLE process, job;
} child;

static void close_handle(void *handle)
{
    CloseHandle(handle);
}

static HANDLE owned(child *run, HANDLE handle)
{
    if (handle && handle != INVALID_HANDLE_VALUE) {
        dl_defer(run->scratch, close_handle, handle);
        return handle;
    }
    return NULL;
}

/* Returns an inheritable copy of `handle`, or a handle to the NUL device if it cannot be copied. */
static HANDLE for_child(child *run, HANDLE handle)
{
    HANDLE self = GetCurrentProcess();
    HANDLE copy = NULL;
    if (!handle || handle == INVALID_HANDLE_VALUE ||
        !DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)) {
        SECURITY_ATTRIBUTES inherited = {.nLength = sizeof(inherited), .bInheritHandle = TRUE};
        copy = CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, WIN_SHARE_ALL, &inherited,
                           OPEN_EXISTING, 0, NULL);
    }
    return owned(run, copy);
}

/* Opens a pipe, and returns its write end or NULL. */
static HANDLE open_capture(child *run, capture *into)
{
    HANDLE writer = NULL;
    if (!CreatePipe(&into->pipe, &writer, NULL, PIPE_SIZE)) {
        return NULL;
    }
    owned(run, into->pipe);
    return owned(run, writer);
}

static bool open_streams(child *run, dl_output output)
{
    bool inherit = output == DL_OUTPUT_INHERIT;
    HANDLE out = GetStdHandle(inherit ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    HANDLE err = GetStdHandle(STD_ERROR_HANDLE);
    if (output == DL_OUTPUT_CAPTURE || output == DL_OUTPUT_MERGE) {
        out = open_capture(run, &run->out);
        err = output == DL_OUTPUT_MERGE ? out : open_capture(run, &run->err);
        if (!out || !err) {
            return false;
        }
    }
    run->streams[INPUT_STREAM] = for_child(run, inherit ? GetStdHandle(STD_INPUT_HANDLE) : NULL);
    run->streams[OUTPUT_STREAM] = for_child(run, out);
    run->streams[ERROR_STREAM] = for_child(run, err);
    return true;
}

static void delete_attributes(void *list)
{
    DeleteProcThreadAttributeList(list);
}

/* Limits inheritance to the three streams. Otherwise a child would also inherit sockets, and the
 * pipes of other threads. */
static LPPROC_THREAD_ATTRIBUTE_LIST inherit_only_streams(child *run)
{
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST list = dl_alloc(run->scratch, 1, size);
    if (!InitializeProcThreadAttributeList(list, 1, 0, &size)) {
        return NULL;
    }
    dl_defer(run->scratch, delete_attributes, list);
    BOOL set = UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, run->streams,
                                         sizeof(run->streams), NULL, NULL);
    return set ? list : NULL;
}

/* While `on`, the program and its children are killed when dlenv exits, for whatever reason. */
static void bind_to_us(const child *run, bool on)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       on ? JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE : 0};
    SetInformationJobObject(run->job, JobObjectExtendedLimitInformation, &limits, sizeof(limits));
}

static bool start(child *run, const win_launch *launch)
{
    STARTUPINFOEXW startup = {
        .StartupInfo = {.cb = sizeof(startup),
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = run->streams[INPUT_STREAM],
                        .hStdOutput = run->streams[OUTPUT_STREAM],
                        .hStdError = run->streams[ERROR_STREAM]},
        .lpAttributeList = inherit_only_streams(run),
    };
    PROCESS_INFORMATION started;
    /* Start the program suspended, so that it joins the job object before it starts children. */
    DWORD flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    if (!startup.lpAttributeList ||
        !CreateProcessW(launch->program, launch->line, NULL, NULL, TRUE, flags, launch->environment,
                        launch->dir, &startup.StartupInfo, &started)) {
        return false;
    }
    run->process = owned(run, started.hProcess);
    run->job = owned(run, CreateJobObjectW(NULL, NULL));
    bind_to_us(run, true);
    AssignProcessToJobObject(run->job, run->process);
    ResumeThread(owned(run, started.hThread));
    return true;
}

static void keep_tail(dl_buf *text)
{
    if (text->len > KEPT_OUTPUT) {
        memmove(text->data, text->data + text->len - KEPT_OUTPUT, KEPT_OUTPUT + 1);
        text->len = KEPT_OUTPUT;
    }
}

/* Reads what is in the pipe now. It never waits for EOF, since a grandchild may hold the pipe
 * open. */
static bool drain(capture *from)
{
    DWORD waiting = 0;
    if (!from->pipe || !PeekNamedPipe(from->pipe, NULL, 0, NULL, &waiting, NULL) || !waiting) {
        return false;
    }
    char block[16 * DL_KIB];
    DWORD got = 0;
    while (waiting &&
           ReadFile(from->pipe, block, (DWORD)DL_MIN(waiting, sizeof(block)), &got, NULL)) {
        dl_buf_add(&from->text, block, got);
        waiting -= got;
    }
    if (from->text.len > 2 * KEPT_OUTPUT) {
        keep_tail(&from->text);
    }
    return true;
}

static const char *captured_text(dl_arena *arena, capture *from)
{
    drain(from);
    keep_tail(&from->text);
    return dl_strdup(arena, dl_buf_str(&from->text));
}

/* Returns whether the time ran out. */
static bool await_exit(child *run, const dl_command *command)
{
    uint64_t started = dl_clock_ms();
    for (bool busy = false;
         WaitForSingleObject(run->process, busy ? 0 : POLL_MS) == WAIT_TIMEOUT;) {
        busy = drain(&run->out);
        busy = drain(&run->err) || busy;
        bool late = command->timeout_ms && dl_clock_ms() - started >= command->timeout_ms;
        /* A program that shares the console got the Ctrl-C too, and handles it itself. */
        if (late || (dl_interrupted() && command->output != DL_OUTPUT_INHERIT)) {
            TerminateJobObject(run->job, 1);
            TerminateProcess(run->process, 1);
            WaitForSingleObject(run->process, INFINITE);
            return late;
        }
    }
    return false;
}

static BOOL WINAPI leave_to_the_program(DWORD event)
{
    return event == CTRL_C_EVENT;
}

dl_status dl_run(dl_arena *arena, const dl_command *command, dl_outcome *outcome, dl_error *err)
{
    if (command->takes_over) {
        SetConsoleCtrlHandler(leave_to_the_program, TRUE);
    }
    DL_SCRATCH(scratch);
    *outcome = (dl_outcome){.out = "", .err = ""};
    win_launch launch;
    DL_TRY(win_prepare_launch(scratch, command, &launch, err));
    child run = {.scratch = scratch, .out.text.arena = scratch, .err.text.arena = scratch};
    fflush(NULL);
    if (!open_streams(&run, command->output) || !start(&run, &launch)) {
        return win_fail(err, GetLastError(), "run", command->argv.items[0]);
    }
    outcome->timed_out = await_exit(&run, command);
    bind_to_us(&run, false); /* let any background processes that it started keep running */
    DWORD status = 0;
    GetExitCodeProcess(run.process, &status);
    outcome->exit_code = (int)status;
    outcome->crashed = status >> 28 == 0xC; /* an NTSTATUS of severity "error" */
    outcome->out = captured_text(arena, &run.out);
    outcome->err = captured_text(arena, &run.err);
    return command->output == DL_OUTPUT_INHERIT ? DL_OK : dl_check_interrupt(err);
}
