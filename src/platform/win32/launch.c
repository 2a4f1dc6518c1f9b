/* Finds the program, and builds its command line and environment block. */
#include "launch.h"

static const char *const program_suffixes[] = {".exe", ".com", ".bat", ".cmd"};

/* Checks attributes rather than opening the file: the aliases of Store apps (python.exe among them)
 * cannot be opened. */
static bool names_file(dl_arena *arena, const char *path)
{
    DWORD attributes = GetFileAttributesW(win_path(arena, path));
    return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static const char *program_at(dl_arena *arena, const char *path)
{
    for (size_t i = 0; i < DL_COUNT(program_suffixes); i++) {
        const char *suffix = program_suffixes[i];
        const char *file =
            dl_ends(dl_lower(arena, path), suffix) ? path : dl_format(arena, "%s%s", path, suffix);
        if (names_file(arena, file)) {
            return dl_path_absolute(arena, file);
        }
    }
    return NULL;
}

/* Unlike CreateProcess, never looks in the current folder, which may be an untrusted bundle. */
static const char *find_program(dl_arena *arena, const char *name, const char *search_path)
{
    if (dl_path_name(name) != name) {
        return program_at(arena, name);
    }
    dl_strs dirs = dl_fields(arena, search_path ? search_path : "", ";\"");
    DL_EACH (dir, &dirs) {
        const char *found = program_at(arena, dl_path_join(arena, *dir, name));
        if (found) {
            return found;
        }
    }
    return NULL;
}

const char *dl_which(dl_arena *arena, const char *name)
{
    return find_program(arena, name, dl_getenv(arena, "PATH"));
}

bool dl_can_isolate(void)
{
    return false;
}

/* The length of an environment entry's name. cmd's per-drive variables start with "=". */
static size_t name_length(const char *entry)
{
    return *entry ? 1 + strcspn(entry + 1, "=") : 0;
}

static bool same_variable(const char *a, const char *b)
{
    return name_length(a) == name_length(b) && _strnicmp(a, b, name_length(a)) == 0;
}

static dl_strs changed_environment(dl_arena *arena, const dl_command *command)
{
    dl_strs entries = {0};
    wchar_t *block = GetEnvironmentStringsW();
    for (const wchar_t *at = block; at && *at && !command->env_is_whole; at += wcslen(at) + 1) {
        DL_PUSH(arena, &entries, win_narrow(arena, at));
    }
    FreeEnvironmentStringsW(block);
    DL_EACH (change, &command->env) {
        size_t kept = 0;
        DL_EACH (entry, &entries) {
            if (!same_variable(*entry, *change)) {
                entries.items[kept++] = *entry;
            }
        }
        entries.len = kept;
        if (strchr(*change, '=')) {
            DL_PUSH(arena, &entries, *change);
        }
    }
    return entries;
}

static const char *variable_in(const dl_strs *entries, const char *name)
{
    DL_EACH (entry, entries) {
        if (same_variable(*entry, name)) {
            return *entry + strlen(name) + 1;
        }
    }
    return NULL;
}

static wchar_t *environment_block(dl_arena *arena, const dl_strs *entries)
{
    size_t room = 2;
    DL_EACH (entry, entries) {
        room += strlen(*entry) + 1;
    }
    wchar_t *block = DL_ARRAY(arena, wchar_t, room);
    wchar_t *at = block;
    DL_EACH (entry, entries) {
        at += MultiByteToWideChar(CP_UTF8, 0, *entry, -1, at, (int)strlen(*entry) + 1);
    }
    return block;
}

/* Quotes a word by the C runtime's rule: backslashes are doubled only before a quote. cmd has no
 * backslash escape, so for cmd a quote is doubled; and each % is followed by an empty expansion, so
 * that no %NAME% can form. */
static void add_quoted(dl_buf *line, const char *word, bool for_cmd)
{
    size_t backslashes = 0;
    dl_buf_putc(line, '"');
    for (const char *at = word;; at++) {
        for (; (*at == '"' || !*at) && backslashes; backslashes--) {
            dl_buf_putc(line, '\\');
        }
        if (!*at) {
            break;
        }
        if (*at == '"') {
            dl_buf_putc(line, for_cmd ? '"' : '\\');
        } else if (*at == '%' && for_cmd) {
            dl_buf_puts(line, "%%cd:~,");
        }
        dl_buf_putc(line, *at);
        backslashes = *at == '\\' ? backslashes + 1 : 0;
    }
    dl_buf_putc(line, '"');
}

static dl_status add_words(dl_buf *line, const char *program, const dl_command *command,
                           bool for_cmd, dl_error *err)
{
    add_quoted(line, program, for_cmd);
    for (size_t i = 1; i < command->argv.len; i++) {
        const char *word = command->argv.items[i];
        if (for_cmd && strpbrk(word, "\r\n")) {
            return dl_fail(err, DL_EUSAGE, "cannot pass a line break to the batch file %s",
                           program);
        }
        dl_buf_putc(line, ' ');
        if (!*word || strpbrk(word, for_cmd ? " \t\"%&|<>^()!,;=" : " \t\n\v\"")) {
            add_quoted(line, word, for_cmd);
        } else {
            dl_buf_puts(line, word);
        }
    }
    if (command->raw_tail) {
        dl_buf_printf(line, " %s", command->raw_tail);
    }
    return DL_OK;
}

static const char *command_interpreter(dl_arena *arena)
{
    wchar_t dir[MAX_PATH] = L"";
    GetSystemDirectoryW(dir, DL_COUNT(dir));
    return dl_format(arena, "%s\\cmd.exe", win_narrow(arena, dir));
}

/* Avoids the \\?\ prefix unless the path is too long: programs derive their own folder from this
 * path, and many mishandle that prefix. */
static wchar_t *plain_if_short(dl_arena *arena, const char *path)
{
    wchar_t *plain = win_wide(arena, dl_path_native(arena, dl_path_absolute(arena, path)));
    return wcslen(plain) < MAX_PATH ? plain : win_path(arena, path);
}

dl_status win_prepare_launch(dl_arena *arena, const dl_command *command, win_launch *launch,
                             dl_error *err)
{
    const char *name = command->argv.items[0];
    dl_strs environment = changed_environment(arena, command);
    const char *program = find_program(arena, name, variable_in(&environment, "PATH"));
    if (!program) {
        return win_fail(err, ERROR_FILE_NOT_FOUND, "run", name);
    }
    const char *lower = dl_lower(arena, program);
    bool batch = dl_ends(lower, ".bat") || dl_ends(lower, ".cmd");
    dl_buf line = {.arena = arena};
    dl_buf_puts(&line, batch ? "cmd.exe /d /e:on /v:off /s /c \"" : "");
    DL_TRY(add_words(&line, dl_path_native(arena, program), command, batch, err));
    dl_buf_puts(&line, batch ? "\"" : "");
    *launch = (win_launch){
        .program = plain_if_short(arena, batch ? command_interpreter(arena) : program),
        .line = win_wide(arena, dl_buf_str(&line)),
        .environment = environment_block(arena, &environment),
        .dir = command->dir ? plain_if_short(arena, command->dir) : NULL,
    };
    return DL_OK;
}
