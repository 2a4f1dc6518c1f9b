/* Finds wheels that write different code to the same path as another wheel or a conda package. Two
 * conda packages never collide here: they overwrite each other in a fixed order. */
#include "stack.h"

/* Top-level names that get into wheels by mistake. Nothing imports them, so they may collide. */
#define STRAY_FOLDERS                                                                              \
    "test tests testing *_tests doc docs example examples sample samples demo demos benchmark "    \
    "benchmarks bench script scripts tools tutorials notebooks build ci src venv third_party"
#define STRAY_FILES                                                                                \
    "__init__.py __main__.py main.py setup*.py *build*.py versioneer.py version.py _version.py "   \
    "conftest.py noxfile.py tasks.py manage.py test*.py example*.py demo*.py"
/* The most earlier packages that a file is compared with, for one path. */
#define MOST_CLAIMS 16

typedef struct claim {
    stack_package *package;
    const member *file;
    struct claim *next;
} claim;

typedef struct {
    stack_package *first, *second;
    const char *path; /* a path that both write; a library's if possible */
    size_t count;
    /* Set if they share only __init__.py files that are blank in one package: this is the other
     * package. Else NULL. */
    stack_package *only_author;
} collision;

typedef struct {
    stack *stack;
    dl_map claims, pairs;
    DL_VEC(collision *) collisions;
} search;

static bool is_code(const stack *self, const char *place)
{
    DL_SCRATCH(scratch);
    const char *path = stack_shown(self, place);
    if (path == place || (!dl_ends(path, ".py") && !may_be_library(path))) {
        return may_be_library(path);
    }
    const char *top = dl_strndup(scratch, path, strcspn(path, "/"));
    return !matches_any(strchr(path, '/') ? STRAY_FOLDERS : STRAY_FILES, top);
}

static void add_collision(search *self, const claim *first, const claim *second, const char *place)
{
    dl_arena *arena = self->stack->arena;
    stack_package *author = NULL;
    if (first->file->is_blank != second->file->is_blank) {
        author = first->file->is_blank ? second->package : first->package;
    }
    const char *key = dl_format(arena, "%s %s", first->package->title, second->package->title);
    const char *path = stack_shown(self->stack, place);
    collision *found = dl_map_get(&self->pairs, key);
    if (!found) {
        found = DL_NEW(arena, collision);
        *found = (collision){first->package, second->package, path, 0, author};
        dl_map_put(arena, &self->pairs, key, found);
        DL_PUSH(arena, &self->collisions, found);
    }
    found->count++;
    if (found->only_author != author) {
        found->only_author = NULL;
    }
    if (may_be_library(path) && !may_be_library(found->path)) {
        found->path = path;
    }
}

static void add_claim(search *self, stack_package *package, const member *file)
{
    dl_arena *arena = self->stack->arena;
    const char *place = stack_destination(self->stack, package, file->path);
    if (!place) {
        return;
    }
    claim *added = DL_NEW(arena, claim);
    *added = (claim){package, file, dl_map_get(&self->claims, place)};
    dl_map_put(arena, &self->claims, place, added);
    size_t compared = 0;
    for (const claim *other = added->next; other && compared++ < MOST_CLAIMS; other = other->next) {
        bool is_same = (other->file->crc == file->crc && other->file->size == file->size) ||
                       (other->file->is_blank && file->is_blank);
        if (other->package->is_conda) {
            is_same = package->is_conda || other->file->size == file->size;
        }
        if (!is_same && other->package != package && is_code(self->stack, place)) {
            add_collision(self, other, added, place);
        }
    }
}

/* Returns a framework that requires `package`, or NULL. torch is preferred: it links against its
 * libraries, while the other frameworks open theirs at run time. */
static const stack_package *framework_that_requires(const stack *self, const stack_package *package)
{
    const stack_package *found = NULL;
    DL_EACH (each, &self->packages) {
        if (stack_is_framework(self, each) && stack_requires(self, each, package) &&
            (!found || stack_rules(self, each, "family").len > 0)) {
            found = each;
        }
    }
    return found;
}

static const char *by_catalog(const stack *self, const stack_package *package,
                              const stack_package *other)
{
    dl_rules rules = stack_rules(self, package, "outranks");
    DL_EACH (rule, &rules) {
        if (matches_any((*rule)->value, other->artifact->name)) {
            return (*rule)->reason;
        }
    }
    return NULL;
}

/* A wheel wins over one that it requires: pip installs it later, and its author can rely on
 * that. */
static const char *by_order(const stack *self, const stack_package *package,
                            const stack_package *other)
{
    if (stack_requires(self, package, other) && !stack_requires(self, other, package)) {
        return "it requires that wheel, and is made to lie over it";
    }
    return NULL;
}

static const char *by_framework(const stack *self, const stack_package *package,
                                const stack_package *other)
{
    const stack_package *own = framework_that_requires(self, package);
    const stack_package *others = framework_that_requires(self, other);
    if (!own || own == others || (others && stack_rules(self, own, "family").len == 0)) {
        return NULL;
    }
    if (others && stack_rules(self, others, "family").len > 0) {
        return NULL;
    }
    return dl_format(self->arena, "%s requires it", own->artifact->name);
}

static void decide(stack *self, stack_package *winner, stack_package *loser, const char *reason)
{
    dl_strs_add(self->arena, &loser->artifact->yields_to, winner->artifact->name);
    loser->is_outranked = true;
    stack_say(self, &self->result->decisions, "the files of %s replace those of %s: %s",
              winner->title, loser->title, reason);
}

static void resolve_collision(stack *self, const collision *found)
{
    static const char *(*const reasons[])(const stack *, const stack_package *,
                                          const stack_package *) = {by_catalog, by_order,
                                                                    by_framework};
    stack_package *first = found->first, *second = found->second;
    if (first->is_conda) { /* only `first` can be: a lock lists conda packages before wheels */
        first->is_outranked = true;
        stack_say(self, &self->result->decisions,
                  "the files of %s replace those of conda's %s, as they would with pip",
                  second->title, first->title);
        return;
    }
    if (found->only_author) {
        stack_package *other = found->only_author == first ? second : first;
        dl_strs_add(self->arena, &other->artifact->yields_to, found->only_author->artifact->name);
        return;
    }
    for (size_t i = 0; i < DL_COUNT(reasons); i++) {
        const char *for_first = reasons[i](self, first, second);
        const char *for_second = reasons[i](self, second, first);
        if (for_first) {
            decide(self, first, second, for_first);
            return;
        }
        if (for_second) {
            decide(self, second, first, for_second);
            return;
        }
    }
    const char *more = "";
    if (found->count > 1) {
        more = dl_format(self->arena, " and %zu more", found->count - 1);
    }
    dl_fault fault = {
        .kind = "collision",
        .package = second->artifact,
        .file = found->path,
        .text = dl_format(self->arena, "%s and %s write different bytes to %s%s", first->title,
                          second->title, found->path, more),
        .remedy = "leave one of them out, or give each a stack of its own",
    };
    stack_add_fault(self, &fault, true);
}

/* Makes each `yields_to` list transitive, because wheels are placed in order of that list's
 * length. */
static void close_lists(stack *self)
{
    DL_EACH (package, &self->packages) {
        dl_strs *list = &package->artifact->yields_to;
        for (size_t i = 0; i < list->len; i++) {
            const stack_package *winner = dl_map_get(&self->by_name, list->items[i]);
            for (size_t j = 0; winner && j < winner->artifact->yields_to.len; j++) {
                dl_strs_add(self->arena, list, winner->artifact->yields_to.items[j]);
            }
        }
        dl_strs_sort(list);
    }
}

void resolve_collisions(stack *self)
{
    search found = {.stack = self};
    DL_EACH (package, &self->packages) {
        for (size_t i = 0; package->found && i < package->found->members.len; i++) {
            const member *file = &package->found->members.items[i];
            if (dl_ends(file->path, ".py") || may_be_library(file->path)) {
                add_claim(&found, package, file);
            }
        }
    }
    DL_EACH (each, &found.collisions) {
        resolve_collision(self, *each);
    }
    close_lists(self);
}
