/* Getting a commit from a git repository, with the user's own git and its logins. */
#include "choose_build.h"
#include "dlenv/net/variables.h"

/* The URL's "user:password@", including the "@"; or "". */
static const char *login_of(dl_arena *arena, const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : "";
    const char *authority = dl_strndup(arena, host, strcspn(host, "/"));
    const char *at = strrchr(authority, '@');
    if (!at) {
        return "";
    }
    return dl_strndup(arena, authority, (size_t)(at - authority) + 1);
}

const char *git_public_url(dl_arena *arena, const char *url)
{
    const char *login = login_of(arena, url);
    const char *scheme_end = strstr(url, "://");
    bool is_ssh_user = strstr(url, "ssh://") && !strchr(login, ':');
    if (!scheme_end) {
        return url;
    }
    const char *host = scheme_end + strlen("://");
    const char *rest = is_ssh_user ? host : host + strlen(login);
    return dl_format(arena, "%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

static dl_status run(dl_arena *arena, const char *dir, const dl_strs *settings, dl_strs arguments,
                     const char **output, dl_error *err)
{
    dl_command command = {
        .argv = DL_STRS(arena, "git", "-c", "core.quotePath=false", "-c", "core.autocrlf=false"),
        .env = dl_strs_of(arena, settings->items, settings->len),
        .dir = dir};
    dl_strs others = DL_STRS(arena, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE");
    /* There is no terminal, and git would hang on a password prompt. */
    DL_PUSH(arena, &others, "GIT_TERMINAL_PROMPT=0");
    DL_PUSH(arena, &others, "SSH_ASKPASS_REQUIRE=force");
    DL_EACH (change, &others) {
        DL_PUSH(arena, &command.env, *change);
    }
    DL_EACH (word, &arguments) {
        DL_PUSH(arena, &command.argv, *word);
    }
    if (!dl_which(arena, "git")) {
        dl_error_set(err, DL_EFAIL, "git is needed, and is not on PATH");
        return dl_hint(err, "install it");
    }
    dl_outcome outcome;
    DL_TRY(dl_run(arena, &command, &outcome, err));
    if (outcome.exit_code != 0) {
        return dl_fail(err, DL_EFAIL, "git failed with exit status %d:%s", outcome.exit_code,
                       dl_last_lines(arena, outcome.err));
    }
    if (output) {
        *output = outcome.out;
    }
    return DL_OK;
}

dl_status git_run(dl_arena *arena, const char *dir, dl_strs arguments, const char **output,
                  dl_error *err)
{
    return run(arena, dir, &(dl_strs){0}, arguments, output, err);
}

typedef struct {
    dl_arena *arena;
    const char *dir;
    dl_strs settings; /* for git's environment */
} checkout;

#define GIT(self, output, err, ...)                                                                \
    run((self)->arena, (self)->dir, &(self)->settings, DL_STRS((self)->arena, __VA_ARGS__),        \
        output, err)

static dl_strs network_settings(const planner *p, bool is_local)
{
    const dl_net_options *net = &dl_fetcher_options(p->fetcher)->net;
    const char *const pairs[][2] = {{"http_proxy", net->proxy},
                                    {"https_proxy", net->proxy},
                                    {"GIT_SSL_CAINFO", net->ca_file},
                                    {"GIT_SSL_CERT", net->client_cert},
                                    {"GIT_SSL_KEY", net->client_key}};
    dl_strs settings = {0};
    for (size_t i = 0; i < DL_COUNT(pairs); i++) {
        if (pairs[i][1]) {
            DL_PUSH(p->arena, &settings, dl_format(p->arena, "%s=%s", pairs[i][0], pairs[i][1]));
        }
    }
    /* A remote repository's submodules must not bring this machine's files into a bundle. */
    const char *protocols = is_local ? "file:https:http:ssh:git" : "https:http:ssh:git";
    DL_PUSH(p->arena, &settings,
            dl_format(p->arena, "GIT_ALLOW_PROTOCOL=%s", p->context->offline ? "file" : protocols));
    return settings;
}

static bool find_commit(const checkout *self, const char *name, const char **commit)
{
    const char *output = NULL;
    dl_error absent;
    if (GIT(self, &output, &absent, "rev-parse", "--quiet", "--verify",
            dl_format(self->arena, "%s^{commit}", name)) != DL_OK) {
        return false;
    }
    *commit = dl_trim(self->arena, output);
    return true;
}

/* A clone has the branches and tags. A pull request's ref, or a commit on no branch, is fetched. */
static dl_status resolve_ref(const checkout *self, const char *ref, const char **commit,
                             dl_error *err)
{
    bool may_be_branch = ref && !dl_is_commit(ref);
    if (may_be_branch &&
        find_commit(self, dl_format(self->arena, "refs/remotes/origin/%s", ref), commit)) {
        return DL_OK;
    }
    if (find_commit(self, dl_or(ref, "HEAD"), commit)) {
        return DL_OK;
    }
    if (ref && GIT(self, NULL, err, "fetch", "--quiet", "origin", ref) == DL_OK &&
        find_commit(self, "FETCH_HEAD", commit)) {
        return DL_OK;
    }
    dl_error_set(err, DL_EUSAGE, "it has no branch, tag or commit %s", dl_or(ref, "by default"));
    return dl_hint(err, "`git ls-remote URL` lists its branches and tags");
}

/* Removes credentials from the clone, since the build can read it. */
static dl_status forget_login(const checkout *self, const char *shown, dl_error *err)
{
    DL_TRY(GIT(self, NULL, err, "remote", "set-url", "origin", shown));
    if (dl_is_file(dl_path_join(self->arena, self->dir, ".gitmodules"))) {
        DL_TRY(GIT(self, NULL, err, "submodule", "--quiet", "sync", "--recursive"));
    }
    DL_TRY(dl_remove(dl_path_join(self->arena, self->dir, ".git/FETCH_HEAD"), err));
    return dl_remove_tree(dl_path_join(self->arena, self->dir, ".git/logs"), err);
}

static dl_status check_out(const checkout *self, const char *url, const char *ref,
                           const char **commit, dl_error *err)
{
    DL_TRY(dl_make_dirs(self->dir, err));
    /* A clone without blobs is small, and its history is enough to compute a version number. */
    if (GIT(self, NULL, err, "clone", "--quiet", "--no-checkout", "--filter=blob:none", "--origin",
            "origin", "--", url, ".") != DL_OK) {
        if (dl_which(self->arena, "git")) {
            err->status = DL_ENETWORK;
            dl_error_hint(err,
                          "check that `git clone` of that URL works here, and asks for nothing");
        }
        return dl_failure(err->status);
    }
    DL_TRY(resolve_ref(self, ref, commit, err));
    DL_TRY(GIT(self, NULL, err, "checkout", "--quiet", "--detach", *commit));
    if (dl_is_file(dl_path_join(self->arena, self->dir, ".gitmodules"))) {
        DL_TRY(GIT(self, NULL, err, "submodule", "--quiet", "update", "--init", "--recursive"));
    }
    return DL_OK;
}

dl_status git_check_out(planner *p, const char *url, const char *ref, const char *dir,
                        const char **commit, dl_error *err)
{
    dl_arena *arena = p->arena;
    const char *shown = git_public_url(arena, url);
    const char *whole = dl_url_after_host(url) ? dl_url_expand(arena, url) : url;
    bool is_local = dl_starts(url, "file:");
    if (p->context->offline && !is_local) {
        dl_error_set(err, DL_ENETWORK, "%s has to be cloned, and --offline is given", shown);
        return dl_hint(err, "run the command once without it");
    }
    dl_step(&p->context->events, "Cloning %s", shown);
    checkout self = {arena, dir, network_settings(p, is_local)};
    if (check_out(&self, whole, ref, commit, err) == DL_OK) {
        return forget_login(&self, shown, err);
    }
    const char *login = login_of(arena, whole);
    const char *hint = dl_strdup(arena, err->hint);
    const char *message = dl_replace(arena, err->message, git_public_url(arena, whole), shown);
    if (*login) {
        message = dl_replace(arena, message, login, "");
    }
    dl_error_set(err, err->status, "%s: %s", shown, message);
    return dl_hint(err, "%s", hint);
}
