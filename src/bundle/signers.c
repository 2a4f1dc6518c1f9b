#include "signers.h"

#include <time.h>

#include "dlenv/platform.h"

/* Splits at `separators` outside double quotes, and keeps the quotes. */
static dl_strs split_quoted(dl_arena *arena, const char *text, const char *separators)
{
    dl_strs fields = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = 0;
        for (bool quoted = false; text[length] && (quoted || !strchr(separators, text[length]));
             length++) {
            quoted ^= text[length] == '"';
        }
        DL_PUSH(arena, &fields, dl_strndup(arena, text, length));
        text += length;
    }
    return fields;
}

static bool allows_namespace(dl_arena *arena, const char *list)
{
    bool allowed = false;
    dl_strs patterns = dl_fields(arena, list, ",");
    DL_EACH (pattern, &patterns) {
        if (**pattern == '!' && dl_glob(*pattern + 1, DL_SSH_NAMESPACE)) {
            return false;
        }
        allowed |= dl_glob(*pattern, DL_SSH_NAMESPACE);
    }
    return allowed;
}

/* Compares the current time with YYYYMMDD[HHMM[SS]], which is local time unless Z or UTC follows.
 * Returns false if `stamp` is malformed. */
static bool compare_now(dl_arena *arena, const char *stamp, int *order)
{
    size_t digits = strspn(stamp, "0123456789");
    bool utc = dl_eq_nocase(stamp + digits, "Z") || dl_eq_nocase(stamp + digits, "UTC");
    time_t clock = time(NULL);
    char now[32];
    strftime(now, sizeof now, "%Y%m%d%H%M%S", utc ? gmtime(&clock) : localtime(&clock));
    *order =
        strcmp(now, dl_format(arena, "%.14s", dl_format(arena, "%.*s000000", (int)digits, stamp)));
    return (digits == 8 || digits == 12 || digits == 14) && (utc || !stamp[digits]);
}

static dl_status apply_option(dl_arena *arena, const char *option, dl_signer *signer, dl_error *err)
{
    size_t length = strcspn(option, "=");
    const char *name = dl_lower(arena, dl_strndup(arena, option, length));
    const char *value = dl_replace(arena, option + length + (option[length] ? 1 : 0), "\"", "");
    bool is_start = dl_eq(name, "valid-after");
    int order = 0;
    if (dl_eq(name, "cert-authority")) {
        signer->refusal = "only as a certificate authority";
    } else if (dl_eq(name, "namespaces")) {
        if (!allows_namespace(arena, value)) {
            signer->refusal = dl_format(arena, "only for the namespaces %s", value);
        }
    } else if (!is_start && !dl_eq(name, "valid-before")) {
        return dl_fail(err, DL_EUSAGE, "`%.60s` is neither an option nor a key type", option);
    } else if (!compare_now(arena, value, &order)) {
        return dl_fail(err, DL_EUSAGE, "%s takes YYYYMMDD[HHMM[SS]][Z], not `%s`", name, value);
    } else if (is_start ? order < 0 : order > 0) {
        signer->refusal = dl_format(arena, "only %s %s", is_start ? "from" : "until", value);
    }
    return DL_OK;
}

static bool is_key_type(const char *word)
{
    return dl_starts(word, "ssh-") || dl_starts(word, "ecdsa-") || dl_starts(word, "sk-");
}

static dl_status read_line(dl_arena *arena, const dl_strs *words, dl_signers *signers,
                           dl_error *err)
{
    /* Find the key: in base64 it always starts with AAAA, the top bytes of a 32-bit length. */
    size_t type = 0;
    while (type + 1 < words->len &&
           !(is_key_type(words->items[type]) && dl_starts(words->items[type + 1], "AAAA"))) {
        type++;
    }
    if (type > 2 || type + 1 >= words->len) {
        return dl_fail(err, DL_EUSAGE, "expected NAME [OPTIONS] ssh-ed25519 KEY");
    }
    if (!dl_eq(words->items[type], DL_SSH_KEY_TYPE)) {
        return DL_OK;
    }
    const char *name = "unnamed";
    if (type > 0) {
        name = words->items[0];
    } else if (words->len > 2) {
        name = words->items[2];
    }
    dl_signer signer = {.principals = dl_replace(arena, name, "\"", "")};
    if (!dl_ssh_public_key(words->items[type + 1], &signer.key)) {
        return dl_fail(err, DL_EUSAGE, "the key is damaged or cut short");
    }
    dl_strs options = split_quoted(arena, type == 2 ? words->items[1] : "", ",");
    DL_EACH (option, &options) {
        DL_TRY(apply_option(arena, *option, &signer, err));
    }
    DL_PUSH(arena, signers, signer);
    return DL_OK;
}

dl_status dl_signers_read(dl_arena *arena, const char *path, dl_signers *signers, dl_error *err)
{
    char *text = NULL;
    DL_TRY(dl_read_text(arena, path, 4 * DL_MIB, &text, err));
    *signers = (dl_signers){0};
    dl_strs lines = dl_lines(arena, text);
    for (size_t i = 0; i < lines.len; i++) {
        dl_strs words = split_quoted(arena, lines.items[i], " \t");
        if (words.len > 0 && *words.items[0] != '#' &&
            read_line(arena, &words, signers, err) != DL_OK) {
            return dl_wrap(err, "%s, line %zu", path, i + 1);
        }
    }
    return DL_OK;
}
