/* What a wheel's local version label, or its project's name, says that it was built for. Each
 * publisher has a spelling of its own:
 *
 *   cu12torch2.8cxx11abiTRUE    pt24cu121    torch270cu128    cu.12.8.torch.2.10
 *   cu128torch2.9.0andhigher    2a420edpt2.5.1cu121    cuda12.cudnn89    cupy-cuda12x */
#include "choose.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* The dotted number that begins `text`, after one dot if there is one; or "". */
static const char *number_at(dl_arena *arena, const char *text)
{
    if (*text == '.') {
        text++;
    }
    size_t length = strspn(text, DIGITS);
    while (length && text[length] == '.' && strspn(text + length + 1, DIGITS)) {
        length += 1 + strspn(text + length + 1, DIGITS);
    }
    return dl_strndup(arena, text, length);
}

/* Converts "12", "121", "12.1" and "92" to "12", "12.1", "12.1" and "9.2". NULL for any number that
 * is not a CUDA version. */
static const char *cuda_of(dl_arena *arena, const char *number)
{
    if (dl_glob("1??*", number) && number[1] != '.' && number[2] != '.') {
        return dl_format(arena, "%.2s.%c", number, number[2]);
    }
    if (dl_glob("1?", number) || dl_glob("1?.*", number)) {
        dl_strs fields = dl_split(arena, number, '.');
        if (fields.len > 1 && strlen(fields.items[1]) == 1) {
            return dl_major_minor(arena, number);
        }
        return fields.items[0];
    }
    if (dl_glob("9?", number) || dl_glob("8?", number)) {
        return dl_format(arena, "%c.%c", number[0], number[1]);
    }
    return NULL;
}

static bool has_build(const wheel_search *s, const char *version, const char *cuda)
{
    DL_EACH (build, &s->p->catalog->builds) {
        if (dl_eq(build->project, s->lead) && dl_dotted_starts(build->version, version) &&
            (!cuda || dl_dotted_starts(build->cuda, cuda))) {
            return true;
        }
    }
    return false;
}

/* Without dots, "210" is 2.10 after "pt". After "torch" it is 2.1.0 for one publisher and 2.10 for
 * another, and the label's CUDA decides which. */
static const char *torch_of(const wheel_search *s, bool after_pt, const char *number,
                            const char *cuda)
{
    dl_arena *arena = s->p->arena;
    size_t digits = strspn(number, DIGITS);
    if (digits == 1 && number[1] == '.') {
        dl_strs fields = dl_split(arena, number, '.');
        fields.len = DL_MIN(fields.len, 3);
        return dl_join(arena, &fields, ".");
    }
    if (digits == 2) {
        return dl_format(arena, "%c.%c", number[0], number[1]);
    }
    if (digits == 3) {
        const char *line = dl_format(arena, "%c.%.2s", number[0], number + 1);
        const char *patch = dl_format(arena, "%c.%c.%c", number[0], number[1], number[2]);
        bool is_line = after_pt || (cuda && has_build(s, line, cuda));
        if (number[1] == '0' || (!is_line && has_build(s, patch, NULL))) {
            return patch;
        }
        return line;
    }
    if (digits == 4) {
        return dl_format(arena, "%c.%.2s.%c", number[0], number + 1, number[3]);
    }
    return NULL;
}

/* "pt" may follow a commit's hash with nothing between them. */
static bool is_pt(const char *word)
{
    return dl_eq(word + strspn(word, "abcdef"), "pt");
}

static const char *cuda_in_name(dl_arena *arena, const char *project)
{
    for (const char *at = strstr(project, "-cu"); at; at = strstr(at + 1, "-cu")) {
        const char *number = at + strlen(dl_starts(at, "-cuda") ? "-cuda" : "-cu");
        size_t digits = strspn(number, DIGITS);
        const char *end = number + digits;
        if (*end == 'x') {
            end++;
        }
        if ((digits == 2 || digits == 3) && (*end == '-' || *end == '\0')) {
            return cuda_of(arena, dl_strndup(arena, number, digits));
        }
    }
    return NULL;
}

wheel_label read_label(const wheel_search *s, const dl_wheel_name *wheel)
{
    dl_arena *arena = s->p->arena;
    wheel_label label = {0};
    const char *text = dl_or(wheel->version.local, "");
    const char *torch_word = NULL, *torch_number = NULL;
    for (const char *at = text + strcspn(text, LETTERS); *at; at += strcspn(at, LETTERS)) {
        const char *word = dl_strndup(arena, at, strspn(at, LETTERS));
        at += strlen(word);
        const char *number = number_at(arena, at);
        if (dl_eq(word, "cu") || dl_eq(word, "cuda")) {
            label.cuda = cuda_of(arena, number);
        } else if (dl_eq(word, "cpu") || dl_eq(word, "rocm") || dl_eq(word, "xpu")) {
            label.other_build = word;
        } else if (dl_eq(word, "torch") && dl_glob("2?.*", number) && number[1] != '.') {
            label.other_build = "container"; /* NVIDIA numbers its images by year and month */
        } else if (*number && (dl_ends(word, "torch") || is_pt(word))) {
            torch_word = word;
            torch_number = number;
            if (dl_starts(word, "cpu")) {
                label.other_build = "cpu";
            }
        }
    }
    if (torch_word) {
        label.torch = torch_of(s, is_pt(torch_word), torch_number, label.cuda);
        label.or_later = strstr(text, "andhigher") != NULL;
    }
    const char *joined = dl_replace(arena, text, ".", "");
    if (strstr(joined, "cxx11abifalse") || strstr(joined, "cxx11abi0") || strstr(joined, "cxx98") ||
        strstr(joined, "precxx11")) {
        label.abi = ABI_OLD;
    } else if (strstr(joined, "cxx11")) {
        label.abi = ABI_CXX11;
    }
    if (!label.cuda && !label.other_build) {
        label.cuda = cuda_in_name(arena, wheel->name);
    }
    return label;
}
