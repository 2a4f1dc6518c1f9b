/* Versions: their spellings, normal form and order. */
#include "scan.h"

static bool take_number(const char **at, uint64_t *value)
{
    const char *end = *at;
    uint64_t sum = 0;
    for (; pep_is_digit(*end); end++) {
        uint64_t digit = (uint64_t)(*end - '0');
        if (sum > (UINT64_MAX - digit) / 10) {
            return false;
        }
        sum = sum * 10 + digit;
    }
    if (end == *at) {
        return false;
    }
    *at = end;
    *value = sum;
    return true;
}

/* Reads a part such as "-rc.1": one of `words` (longest first), with optional separators and
 * number. */
static const char *take_part(const char **at, const char *const *words, uint64_t *number)
{
    const char *cursor = *at + pep_is_separator(**at);
    for (; *words; words++) {
        if (pep_take(&cursor, *words)) {
            cursor += pep_is_separator(*cursor);
            take_number(&cursor, number);
            *at = cursor;
            return *words;
        }
    }
    return NULL;
}

static bool take_release(dl_arena *arena, const char **at, dl_version *version)
{
    uint64_t number = 0;
    if (!take_number(at, &number)) {
        return false;
    }
    if (pep_take(at, "!")) {
        version->epoch = number;
        if (!take_number(at, &number)) {
            return false;
        }
    }
    size_t most = 1;
    for (const char *c = *at; *c; c++) {
        most += *c == '.';
    }
    uint64_t *release = DL_ARRAY(arena, uint64_t, most);
    version->release = release;
    release[version->release_len++] = number;
    while (**at == '.' && pep_is_digit((*at)[1])) {
        (*at)++;
        if (!take_number(at, &release[version->release_len++])) {
            return false;
        }
    }
    return true;
}

static void take_suffixes(const char **at, dl_version *version)
{
    static const char *const pre[] = {"alpha", "beta", "preview", "pre", "a", "b", "c", "rc", NULL};
    static const char *const post[] = {"post", "rev", "r", NULL};
    static const char *const dev[] = {"dev", NULL};

    const char *word = take_part(at, pre, &version->pre);
    if (word) {
        version->pre_kind = (char)(word[0] == 'a' || word[0] == 'b' ? word[0] : 'r');
    }
    if (**at == '-' && pep_is_digit((*at)[1])) {
        (*at)++;
        version->has_post = take_number(at, &version->post);
    } else {
        version->has_post = take_part(at, post, &version->post) != NULL;
    }
    version->has_dev = take_part(at, dev, &version->dev) != NULL;
}

static bool is_number(const char *text, size_t length)
{
    return strspn(text, "0123456789") >= length;
}

/* Writes the label with dots between its segments, and its numbers without leading zeros. */
static bool put_local(dl_buf *out, const char *at)
{
    for (char lead = '+';; lead = '.') {
        size_t length = 0;
        while (pep_is_alnum(at[length])) {
            length++;
        }
        if (length == 0) {
            return false;
        }
        for (bool number = is_number(at, length); number && length > 1 && *at == '0'; length--) {
            at++;
        }
        dl_buf_putc(out, lead);
        dl_buf_add(out, at, length);
        at += length;
        if (!pep_is_separator(*at)) {
            return *at == '\0';
        }
        at++;
    }
}

/* Formats a number by hand: printf would take most of the time spent parsing an index page. */
static void put_number(dl_buf *out, const char *before, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    dl_buf_puts(out, before);
    dl_buf_add(out, digits + start, sizeof digits - start);
}

static void put_public(dl_buf *out, const dl_version *version)
{
    if (version->epoch) {
        put_number(out, "", version->epoch);
        dl_buf_putc(out, '!');
    }
    for (size_t i = 0; i < version->release_len; i++) {
        put_number(out, i > 0 ? "." : "", version->release[i]);
    }
    if (version->pre_kind) {
        const char *kind = "rc";
        if (version->pre_kind == 'a') {
            kind = "a";
        } else if (version->pre_kind == 'b') {
            kind = "b";
        }
        put_number(out, kind, version->pre);
    }
    if (version->has_post) {
        put_number(out, ".post", version->post);
    }
    if (version->has_dev) {
        put_number(out, ".dev", version->dev);
    }
}

bool dl_version_parse(dl_arena *arena, const char *text, dl_version *version)
{
    if (strlen(text) > PEP_LONGEST) {
        return false;
    }
    const char *at = dl_lower(arena, dl_trim(arena, text));
    dl_version parsed = {0};
    pep_take(&at, "v");
    if (!take_release(arena, &at, &parsed)) {
        return false;
    }
    take_suffixes(&at, &parsed);

    dl_buf normal = {.arena = arena};
    put_public(&normal, &parsed);
    size_t public_length = normal.len;
    if (*at && !(*at == '+' && put_local(&normal, at + 1))) {
        return false;
    }
    parsed.text = dl_buf_str(&normal);
    parsed.local = *at ? parsed.text + public_length + 1 : NULL;
    *version = parsed;
    return true;
}

uint64_t pep_release_at(const dl_version *version, size_t index)
{
    if (index < version->release_len) {
        return version->release[index];
    }
    return 0;
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Returns a sort key that puts 1.0.dev1 before 1.0a1, and 1.0 after every pre-release. */
static uint64_t phase(const dl_version *version)
{
    if (version->pre_kind) {
        return (uint64_t)version->pre_kind;
    }
    if (version->has_dev && !version->has_post) {
        return 0;
    }
    return UINT64_MAX;
}

int dl_version_compare_public(const dl_version *a, const dl_version *b)
{
    int result = order(a->epoch, b->epoch);
    for (size_t i = 0; !result && i < DL_MAX(a->release_len, b->release_len); i++) {
        result = order(pep_release_at(a, i), pep_release_at(b, i));
    }
    const uint64_t left[] = {phase(a), a->pre, a->has_post, a->post, !a->has_dev, a->dev};
    const uint64_t right[] = {phase(b), b->pre, b->has_post, b->post, !b->has_dev, b->dev};
    for (size_t i = 0; !result && i < DL_COUNT(left); i++) {
        result = order(left[i], right[i]);
    }
    return result;
}

/* Numbers come after words. Words compare as text, so cu92 comes after cu121. */
static int compare_segments(const char *a, size_t a_length, const char *b, size_t b_length)
{
    bool a_number = is_number(a, a_length);
    if (a_number != is_number(b, b_length)) {
        return a_number ? 1 : -1;
    }
    if (a_number && a_length != b_length) {
        return order(a_length, b_length);
    }
    int result = memcmp(a, b, DL_MIN(a_length, b_length));
    if (result) {
        return (result > 0) - (result < 0);
    }
    return order(a_length, b_length);
}

int dl_version_compare(const dl_version *a, const dl_version *b)
{
    int result = dl_version_compare_public(a, b);
    const char *left = dl_or(a->local, "");
    const char *right = dl_or(b->local, "");
    while (!result && *left && *right) {
        size_t left_length = strcspn(left, ".");
        size_t right_length = strcspn(right, ".");
        result = compare_segments(left, left_length, right, right_length);
        left += left_length + (left[left_length] == '.');
        right += right_length + (right[right_length] == '.');
    }
    if (result) {
        return result;
    }
    return order(*left != '\0', *right != '\0');
}

bool dl_version_is_prerelease(const dl_version *version)
{
    return version->pre_kind || version->has_dev;
}

const char *dl_version_public(dl_arena *arena, const dl_version *version)
{
    return dl_strndup(arena, version->text, strcspn(version->text, "+"));
}
