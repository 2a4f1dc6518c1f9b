#include "win32.h"

struct dl_thread {
    HANDLE handle;
    void (*run)(void *);
    void *user;
};

/* Neither an SRWLOCK nor a CONDITION_VARIABLE needs to be destroyed. */
struct dl_mutex {
    SRWLOCK lock;
};

struct dl_cond {
    CONDITION_VARIABLE variable;
};

static DWORD WINAPI thread_main(void *argument)
{
    dl_thread *thread = argument;
    thread->run(thread->user);
    return 0;
}

dl_status dl_thread_start(dl_arena *arena, void (*run)(void *), void *user, dl_thread **thread,
                          dl_error *err)
{
    dl_thread *started = DL_NEW(arena, dl_thread);
    started->run = run;
    started->user = user;
    started->handle = CreateThread(NULL, 0, thread_main, started, 0, NULL);
    if (!started->handle) {
        return win_fail(err, GetLastError(), "start", "a thread");
    }
    *thread = started;
    return DL_OK;
}

void dl_thread_join(dl_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

dl_mutex *dl_mutex_new(dl_arena *arena)
{
    dl_mutex *mutex = DL_NEW(arena, dl_mutex);
    InitializeSRWLock(&mutex->lock);
    return mutex;
}

void dl_mutex_lock(dl_mutex *mutex)
{
    AcquireSRWLockExclusive(&mutex->lock);
}

void dl_mutex_unlock(dl_mutex *mutex)
{
    ReleaseSRWLockExclusive(&mutex->lock);
}

dl_cond *dl_cond_new(dl_arena *arena)
{
    dl_cond *cond = DL_NEW(arena, dl_cond);
    InitializeConditionVariable(&cond->variable);
    return cond;
}

void dl_cond_wait(dl_cond *cond, dl_mutex *mutex)
{
    dl_cond_wait_for(cond, mutex, INFINITE);
}

void dl_cond_wait_for(dl_cond *cond, dl_mutex *mutex, uint32_t milliseconds)
{
    SleepConditionVariableSRW(&cond->variable, &mutex->lock, milliseconds, 0);
}

void dl_cond_broadcast(dl_cond *cond)
{
    WakeAllConditionVariable(&cond->variable);
}

size_t dl_cpu_count(void)
{
    DWORD_PTR allowed = 0;
    DWORD_PTR present = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    /* The mask is empty for a process that spans processor groups. */
    return allowed ? (size_t)__builtin_popcountll(allowed)
                   : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}
