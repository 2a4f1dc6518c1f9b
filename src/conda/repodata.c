/* Locating each package's records in repodata. A solve needs few of them, so the text is only
 * scanned for brackets and strings, and records are parsed on demand. */
#include "dlenv/conda.h"

#define LONGEST_KEY 255
/* A run of records is parsed whole, so this bounds the memory for a package with many builds. */
#define LONGEST_RUN (256 * DL_KIB)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* How many brackets are open. */
enum { OUTSIDE, IN_ROOT, IN_SECTION };

struct dl_conda_scanner {
    dl_arena *arena;
    uint64_t offset; /* offset in the text of the chunk being fed */
    uint64_t depth;
    bool in_string, after_backslash;
    bool has_root, is_broken;
    enum { OTHER, INFO, PACKAGES } section;
    bool follows_run; /* the last run ends right here, so it can be extended */
    /* The last string seen directly in the root or in a section. */
    char key[LONGEST_KEY + 1];
    size_t key_length;
    uint64_t key_offset;
    dl_conda_outline outline;
};

dl_conda_scanner *dl_conda_scanner_new(dl_arena *arena)
{
    dl_conda_scanner *self = DL_NEW(arena, dl_conda_scanner);
    self->arena = arena;
    return self;
}

static void add_to_key(dl_conda_scanner *self, const char *bytes, size_t size)
{
    size_t taken = DL_MIN(size, LONGEST_KEY - self->key_length);
    memcpy(self->key + self->key_length, bytes, taken);
    self->key_length += taken;
    self->key[self->key_length] = '\0';
}

/* Returns the position after the closing quote, or `end` if the chunk ends first. */
static const char *skip_string(dl_conda_scanner *self, const char *at, const char *end)
{
    const char *start = at;
    while (at < end && self->in_string) {
        if (self->after_backslash) {
            self->after_backslash = false;
            at++;
            continue;
        }
        const char *quote = memchr(at, '"', (size_t)(end - at));
        const char *stop = dl_or(quote, end);
        size_t backslashes = 0;
        while (stop - backslashes > at && *(stop - backslashes - 1) == '\\') {
            backslashes++;
        }
        if (quote) {
            self->in_string = backslashes % 2 == 1;
            at = quote + 1;
        } else {
            self->after_backslash = backslashes % 2 == 1;
            at = end;
        }
    }
    if (self->depth <= IN_SECTION) {
        add_to_key(self, start, (size_t)(at - start) - !self->in_string);
    }
    return at;
}

/* Returns the length of NAME in the key NAME-VERSION-BUILD.conda. Only NAME may have dashes. */
static size_t name_length(const dl_conda_scanner *self)
{
    size_t length = self->key_length;
    for (int dashes = 0; dashes < 2 && length > 0;) {
        dashes += self->key[--length] == '-';
    }
    return length;
}

static void end_record(dl_conda_scanner *self, uint64_t end)
{
    size_t length = name_length(self);
    self->key[length] = '\0';
    if (self->follows_run) {
        dl_conda_run *last = &self->outline.runs.items[self->outline.runs.len - 1];
        if (dl_eq_nocase(last->name, self->key) && last->size < LONGEST_RUN) {
            last->size = end - last->offset;
            return;
        }
    }
    self->follows_run = length > 0;
    if (length > 0) {
        dl_conda_run run = {dl_lower(self->arena, self->key), self->key_offset,
                            end - self->key_offset};
        DL_PUSH(self->arena, &self->outline.runs, run);
    }
}

static void open_bracket(dl_conda_scanner *self, char bracket, uint64_t offset)
{
    if (self->depth == IN_ROOT) {
        self->section = OTHER;
        self->follows_run = false;
        if (bracket == '{' && dl_eq(self->key, "info")) {
            self->section = INFO;
            self->outline.info_offset = offset;
        } else if (bracket == '{' &&
                   (dl_eq(self->key, "packages") || dl_eq(self->key, "packages.conda"))) {
            self->section = PACKAGES;
        }
    }
    self->depth++;
}

static void close_bracket(dl_conda_scanner *self, uint64_t offset)
{
    self->depth--;
    if (self->depth == IN_SECTION && self->section == PACKAGES) {
        end_record(self, offset + 1);
    } else if (self->depth == IN_ROOT && self->section == INFO) {
        self->outline.info_size = offset + 1 - self->outline.info_offset;
    }
}

static void scan_outside(dl_conda_scanner *self, char c, uint64_t offset)
{
    bool is_mark = offset < strlen(BYTE_ORDER_MARK) && c == BYTE_ORDER_MARK[offset];
    if (c == '{' && !self->has_root) {
        self->has_root = true;
        self->depth = IN_ROOT;
    } else if (!is_mark && (!c || !strchr(" \t\r\n", c))) {
        self->is_broken = true;
    }
}

void dl_conda_scanner_feed(dl_conda_scanner *self, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    for (const char *at = bytes; at < end && !self->is_broken;) {
        if (self->in_string) {
            at = skip_string(self, at, end);
            continue;
        }
        uint64_t offset = self->offset + (uint64_t)(at - bytes);
        char c = *at++;
        if (self->depth == OUTSIDE) {
            scan_outside(self, c, offset);
        } else if (c == '"') {
            self->in_string = true;
            if (self->depth <= IN_SECTION) {
                self->key_length = 0;
                self->key_offset = offset;
            }
        } else if (c == '{' || c == '[') {
            open_bracket(self, c, offset);
        } else if (c == '}' || c == ']') {
            close_bracket(self, offset);
        }
    }
    self->offset += size;
}

const char *dl_conda_scanner_finish(dl_conda_scanner *self, dl_conda_outline *outline)
{
    *outline = self->outline;
    if (self->is_broken) {
        return "is not a JSON object";
    }
    return self->depth == OUTSIDE ? NULL : "is cut short";
}

bool dl_conda_run_parse(dl_arena *arena, const char *text, size_t size, const char *subdir,
                        dl_conda_records *records)
{
    DL_SCRATCH(scratch);
    char *object = dl_alloc(scratch, size + strlen("{}") + 1, 1);
    object[0] = '{';
    memcpy(object + 1, text, size);
    object[size + 1] = '}';
    cJSON *json = NULL;
    dl_error ignored;
    if (dl_json_parse(arena, object, "repodata", &json, &ignored) != DL_OK) {
        return false;
    }
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, json) {
        dl_conda_record record;
        dl_conda_record_read(arena, each, &record);
        record.file = each->string;
        record.subdir = subdir; /* old records have none, or name their build platform */
        if (!dl_conda_record_fault(&record)) {
            DL_PUSH(arena, records, record);
        }
    }
    return true;
}
