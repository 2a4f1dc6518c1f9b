/* Checks replaced pins. A requirement may change a pin of the earlier lock, but a forgotten option
 * or a changed index must not. */
#include "parts.h"

static bool is_pinned_file(resolver *r, const dl_artifact *pin, dl_index_file *file)
{
    if (!dl_eq(file->file, pin->file) || !dl_index_place(r->index, file)) {
        return false;
    }
    if (dl_eq(dl_index_digest(r->index, file), pin->sha256)) {
        return true;
    }
    /* At the pin's own place the file matches, whatever digest the index now gives. */
    return !dl_eq(pin->source, DL_SOURCE_LOCAL) && dl_eq(file->source, pin->source) &&
           dl_eq(file->path, pin->path);
}

typedef enum { PIN_UNLISTED, PIN_BARRED, PIN_LISTED } pin_presence;

static pin_presence find_pin(resolver *r, const project *p)
{
    pin_presence found = PIN_UNLISTED;
    DL_EACH (each, &p->offers) {
        dl_index_files files = offer_all_files(r, p, each);
        DL_EACH (file, &files) {
            if (!is_pinned_file(r, p->earlier, file)) {
                continue;
            }
            if (priority_of(r, p, each, &file->wheel.version) != BARRED) {
                return PIN_LISTED;
            }
            found = PIN_BARRED;
        }
    }
    return found;
}

/* Whether a URL is on the page's own index: below the folder that holds its "simple/". */
static bool is_near(dl_arena *arena, const char *url, const char *root)
{
    dl_url parsed;
    const char *page = dl_place_page(url);
    if (page) {
        return dl_starts(page, dl_strndup(arena, root, strcspn(root, "?")));
    }
    return dl_url_parse(arena, root, dl_ends(root, "simple/") ? "../" : "./", &parsed) &&
           dl_starts(url, parsed.text);
}

static bool is_from_the_same_place(resolver *r, const dl_artifact *pin, const candidate *file)
{
    if (!dl_eq(pin->source, file->listing.source)) {
        return false;
    }
    const dl_place *index = &file->feed->feed.place;
    return !dl_eq(pin->source, DL_SOURCE_URL) || is_near(r->arena, pin->path, index->path);
}

static const char *place_of(dl_arena *arena, const dl_artifact *pin)
{
    dl_url url;
    if (pin->built_from) {
        return dl_or(pin->built_from->url, "a folder");
    }
    if (dl_eq(pin->source, DL_SOURCE_LOCAL)) {
        return "a local file";
    }
    if (dl_eq(pin->source, DL_SOURCE_URL) && dl_url_parse(arena, NULL, pin->path, &url)) {
        return url.origin;
    }
    return pin->source;
}

static dl_status refuse_barred(resolver *r, const project *p, dl_error *err)
{
    const dl_artifact *pin = p->earlier;
    dl_error_set(err, DL_EUSAGE,
                 "%s %s is locked from %s, but %s now has that project, with other files", p->name,
                 pin->version, place_of(r->arena, pin), p->holder->feed->name);
    return dl_hint(err,
                   "take it from there with `--upgrade %s`, or keep the locked file with "
                   "`--index-strategy best-match`",
                   p->name);
}

static dl_status refuse_unlisted(resolver *r, const choice *made, bool may_move, dl_error *err)
{
    const project *p = made->project;
    const dl_artifact *pin = p->earlier;
    const candidate *file = made->version->file;
    if (p->gap) {
        *err = *p->gap;
        return dl_failure(err->status);
    }
    bool built_in =
        dl_eq(pin->source, DL_SOURCE_PYPI) || dl_eq(pin->source, r->request->variants.source);
    dl_error_set(err, built_in ? DL_ENETWORK : DL_EUSAGE,
                 "%s %s is locked from %s, and no place that the request names has those bytes; "
                 "they would be replaced by %s from %s",
                 p->name, pin->version, place_of(r->arena, pin), file->listing.file,
                 file->feed->name);
    if (may_move) {
        return dl_hint(err,
                       "to take the new file, add `--upgrade %s`; to keep the locked one, give the "
                       "index or --find-links that has it, or `dlenv import` it",
                       p->name);
    }
    return dl_hint(err,
                   "give its --index-url, --extra-index-url, --find-links or file again; if the "
                   "other %s is the project that you mean, add `--upgrade %s --index-strategy "
                   "best-match`",
                   p->name, p->name);
}

dl_status pin_check(resolver *r, const choice *made, const dl_artifact *wheel, dl_error *err)
{
    const project *p = made->project;
    const dl_artifact *pin = p->earlier;
    const candidate *file = made->version->file;
    const char *sha256 = wheel->built_from ? wheel->built_from->sha256 : wheel->sha256;
    dl_wheel_name name;
    if (!pin || p->direct || dl_eq(pin->sha256, sha256)) {
        return DL_OK;
    }
    bool is_wheel = dl_wheel_name_parse(r->arena, pin->file, &name);
    /* Allow a switch between a build and the makers' wheel: which exists depends on the rest of the
     * lock. */
    bool of_makers = dl_strs_has(&r->request->builder.makers_sources, pin->source);
    if ((!is_wheel && !dl_version_parse(r->arena, pin->version, &name.version)) ||
        (file->built && of_makers) ||
        (is_makers_wheel(file) && dl_eq(pin->source, DL_SOURCE_PYPI))) {
        return DL_OK;
    }
    bool of_variants =
        dl_eq(pin->source, r->request->variants.source) || is_variant_build(r, p, &name.version);
    if (of_variants && !dl_eq(r->request->variants.earlier, r->request->variants.chosen)) {
        return DL_OK; /* another build was chosen */
    }
    bool binds = p->locked && made->admits_pin &&
                 (!is_wheel || dl_wheel_rank(&name, &r->python) != DL_TAG_UNFIT);
    pin_presence presence = find_pin(r, p);
    if (presence == PIN_BARRED && binds && p->holder) {
        return refuse_barred(r, p, err);
    }
    if (presence != PIN_UNLISTED) {
        return DL_OK;
    }
    /* An upgrade allows another version, but not a project of the same name from another place. */
    bool may_move = of_variants || dl_eq(pin->source, DL_SOURCE_PYPI) ||
                    file->feed->role == ROLE_FIND_LINKS || is_from_the_same_place(r, pin, file) ||
                    r->request->asked->best_match;
    if (!binds && may_move) {
        return DL_OK;
    }
    return refuse_unlisted(r, made, may_move, err);
}
