#include "admit.h"

#define SET_ID_BITS 06000
#define DIGITS(number) SPELL(number)
#define SPELL(number) #number

static int by_path(const void *a, const void *b)
{
    return strcmp(((const dl_entry *)a)->path, ((const dl_entry *)b)->path);
}

void dl_entries_sort(dl_entries *entries)
{
    DL_SORT(entries, by_path);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++) {
        depth += *path == '/';
    }
    return depth;
}

/* Returns why `name` is not allowed, or NULL. Windows' naming rules apply only when `os` is
 * Windows, since Linux packages hold names such as aux.py and App::Cpan.3. */
static const char *name_fault(const char *name, dl_os os)
{
    size_t depth = 0;
    if (!*name || *name == '/') {
        return *name ? "is absolute" : "is empty";
    }
    if (strstr(name, "//") || dl_ends(name, "/")) {
        return "has an empty part";
    }
    for (const char *c = name; *c; c++) {
        bool starts_part = c == name || c[-1] == '/';
        size_t dots = starts_part ? strspn(c, ".") : 0;
        if (dots > 0 && dots <= 2 && (c[dots] == '/' || !c[dots])) {
            return "has a `.` or `..` part";
        }
        if (dl_control_length(c) > 0) {
            return "has a control character";
        }
        depth += *c == '/';
    }
    if (strlen(name) > DL_ARCHIVE_MAX_PATH || depth >= DL_ARCHIVE_MAX_DEPTH) {
        return "has a path of more than 1,024 bytes or 64 levels";
    }
    if (os != DL_WINDOWS) {
        return NULL;
    }
    return dl_relative_path_fault(name);
}

const char *dl_member_name_fault(const char *name)
{
    return name_fault(name, dl_host_os());
}

static const char *link_fault(const char *path, const char *target, dl_os os)
{
    DL_SCRATCH(scratch);
    if (!*target || *target == '/' || strlen(target) > DL_ARCHIVE_MAX_PATH) {
        if (*target == '/') {
            return "links to an absolute path";
        }
        return "is a link with no usable target";
    }
    size_t depth = depth_of(path);
    bool descended = false;
    dl_strs parts = dl_fields(scratch, target, "/");
    DL_EACH (part, &parts) {
        if (dl_eq(*part, "..")) {
            /* Refuse `..` after a name: that name may itself be a link, and lead anywhere. */
            if (descended || depth-- == 0) {
                return "links to a place outside the archive";
            }
        } else if (!dl_eq(*part, ".")) {
            if (name_fault(*part, os)) {
                return "links to a name that is not allowed";
            }
            descended = true;
        }
    }
    return NULL;
}

const char *dl_link_fault(const char *path, const char *target)
{
    return link_fault(path, target, dl_host_os());
}

dl_status dl_refuse(const dl_admission *self, const char *name, const char *fault, dl_error *err)
{
    dl_error_set(err, DL_EINTEGRITY, "%s is not safe to unpack: its entry \"%.200s\" %s",
                 self->archive, dl_printable(self->arena, name), fault);
    return dl_hint(err, "nothing of it was installed; get this file from its publisher");
}

/* Strips the leading "./" and trailing "/" that tar programs add. The archive's root becomes "". */
static const char *tidy(dl_arena *arena, const char *name)
{
    while (dl_starts(name, "./")) {
        name += 2;
    }
    size_t length = dl_eq(name, ".") ? 0 : strlen(name);
    return dl_strndup(arena, name, length > 1 && name[length - 1] == '/' ? length - 1 : length);
}

/* Returns the key of `path` in `by_name`: lower case for Windows, which ignores letter case. */
static const char *key_of(const dl_admission *self, dl_arena *arena, const char *path)
{
    if (self->os == DL_WINDOWS) {
        return dl_lower(arena, path);
    }
    return path;
}

static const char *describe_hard_link(const dl_admission *self, dl_arena *scratch, const char *to,
                                      dl_member *member)
{
    const dl_member *first = dl_map_get(&self->by_name, key_of(self, scratch, tidy(scratch, to)));
    if (!first || first->entry.kind != DL_REGULAR) {
        return "is a hard link to something other than an earlier file of the archive";
    }
    member->same_as = first->same_as ? first->same_as : &first->entry;
    member->entry.kind = DL_REGULAR;
    member->entry.size = first->entry.size;
    return NULL;
}

/* Fills in `member` from its header, except the path. Returns why it is refused, or NULL. */
static const char *describe(const dl_admission *self, dl_arena *scratch,
                            struct archive_entry *header, dl_member *member)
{
    dl_entry *entry = &member->entry;
    const char *to = dl_reader_name(scratch, header, DL_NAME_HARDLINK);
    if (to) {
        return describe_hard_link(self, scratch, to, member);
    }
    switch (archive_entry_filetype(header)) {
    case AE_IFDIR: /* no setgid check: it is common on folders, and their modes are not kept */
        entry->kind = DL_DIRECTORY;
        return NULL;
    case AE_IFLNK:
        entry->kind = DL_SYMLINK;
        entry->target = dl_reader_name(self->texts, header, DL_NAME_SYMLINK);
        return link_fault(entry->path, dl_or(entry->target, ""), self->os);
    case AE_IFREG:
        entry->kind = DL_REGULAR;
        entry->size = (uint64_t)archive_entry_size(header);
        entry->mtime = archive_entry_mtime(header);
        entry->executable = dl_host_os() != DL_WINDOWS && (archive_entry_perm(header) & 0100);
        if (archive_entry_perm(header) & SET_ID_BITS) {
            return "has a setuid or setgid bit";
        }
        return NULL;
    default:
        return "is a device, a pipe or a socket";
    }
}

static const char *add(dl_admission *self, dl_arena *scratch, const dl_member *member)
{
    const dl_entry *entry = &member->entry;
    const char *key = key_of(self, scratch, entry->path);
    const dl_member *known = dl_map_get(&self->by_name, key);
    if (known && !dl_eq(known->entry.path, entry->path) && entry->kind != DL_DIRECTORY) {
        return dl_format(scratch, "clashes with \"%s\" where letter case does not count",
                         known->entry.path);
    }
    if (known && entry->kind == DL_DIRECTORY && known->entry.kind != DL_DIRECTORY) {
        return dl_format(scratch, "leads through \"%s\", which is a link or a file", entry->path);
    }
    if (known) {
        if (entry->kind == DL_DIRECTORY) {
            return NULL;
        }
        return "appears twice";
    }
    if (strchr(entry->path, '/')) {
        dl_member parent = {
            .entry = {.path = dl_path_parent(scratch, entry->path), .kind = DL_DIRECTORY}};
        const char *fault = add(self, scratch, &parent);
        if (fault) {
            return fault;
        }
    }
    dl_member *kept = DL_NEW(self->arena, dl_member);
    *kept = *member;
    kept->entry.path = dl_strdup(self->texts, entry->path);
    key = dl_eq(key, entry->path) ? kept->entry.path : dl_strdup(self->arena, key);
    dl_map_put(self->arena, &self->by_name, key, kept);
    DL_PUSH(self->arena, &self->members, kept);
    return NULL;
}

static const char *limit_fault(dl_admission *self, uint64_t size)
{
    if (DL_MAX(self->headers, self->members.len) > DL_ARCHIVE_MAX_ENTRIES) {
        return "is past the limit of " DIGITS(DL_ARCHIVE_MAX_ENTRIES) " entries";
    }
    if (size > self->room) {
        return "would expand the archive to more than " DIGITS(
            DL_ARCHIVE_MAX_RATIO) " times its size";
    }
    self->room -= size;
    return NULL;
}

dl_status dl_admit(dl_admission *self, struct archive_entry *header, dl_error *err)
{
    DL_SCRATCH(scratch);
    self->headers++;
    const char *name = dl_reader_name(scratch, header, DL_NAME_PATH);
    if (!name) {
        return dl_refuse(self, "?", "has a name that cannot be decoded", err);
    }
    dl_member member = {.entry = {.path = tidy(scratch, name)}};
    bool root = !*member.entry.path && archive_entry_filetype(header) == AE_IFDIR;
    const char *fault = root ? NULL : name_fault(member.entry.path, self->os);
    if (!fault) {
        fault = describe(self, scratch, header, &member);
    }
    if (!fault) {
        fault = limit_fault(self, member.entry.size);
    }
    fault = fault || root ? fault : add(self, scratch, &member);
    if (!fault) {
        return DL_OK;
    }
    return dl_refuse(self, name, fault, err);
}
