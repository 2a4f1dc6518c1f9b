/* The chosen mirrors, as other tools' settings. URLs are percent-encoded and carry no credential.
 */
#include "sources.h"

static dl_status first_url(dl_arena *arena, dl_mirrors *mirrors, const char *name,
                           const dl_url **url, const char **quoted, dl_error *err)
{
    const dl_source *source = NULL;
    DL_TRY(dl_mirrors_source(mirrors, name, &source, err));
    dl_mirror *const *first = source->mirrors.items;
    /* Skip pip's own index: it is configured already, and the user wants the profile's. */
    if (source->mirrors.len > 1 && first[1]->files_only && !dl_eq(first[0]->from, "config")) {
        first++;
    }
    *url = &(*first)->url;
    *quoted = dl_replace(arena, dl_replace(arena, (*url)->text, "\"", "%22"), "\\", "%5C");
    return DL_OK;
}

static dl_status python_config(dl_buf *out, dl_mirrors *mirrors, bool uv, dl_error *err)
{
    const dl_url *url = NULL;
    const char *index = NULL, *torch = NULL;
    DL_TRY(first_url(out->arena, mirrors, DL_SOURCE_PYTORCH, &url, &torch, err));
    DL_TRY(first_url(out->arena, mirrors, DL_SOURCE_PYPI, &url, &index, err));
    if (uv) {
        dl_buf_printf(out, "# For uv.toml\n[[index]]\nurl = \"%s\"\ndefault = true\n", index);
    } else {
        dl_buf_printf(out, "# For pip.conf (pip.ini on Windows)\n[global]\nindex-url = %s\n",
                      index);
    }
    if (!uv && dl_starts(index, "http:")) {
        dl_buf_printf(out, "trusted-host = %s\n", url->host);
    }
    dl_buf_printf(out, "\n# A CUDA build of torch needs its cu tag's own index:\n");
    dl_buf_printf(out, "#   %spip install torch --index-url %scuNNN\n", uv ? "uv " : "", torch);
    return DL_OK;
}

static dl_status conda_config(dl_buf *out, dl_mirrors *mirrors, dl_error *err)
{
    static const char *const defaults[] = {"main", "r", "msys2"};
    const dl_url *url = NULL;
    const char *channels = NULL, *anaconda = NULL;
    DL_TRY(first_url(out->arena, mirrors, DL_SOURCE_CONDA, &url, &channels, err));
    DL_TRY(first_url(out->arena, mirrors, DL_SOURCE_ANACONDA, &url, &anaconda, err));
    dl_buf_puts(out, "# For .condarc\nchannels:\n  - conda-forge\nshow_channel_urls: true\n");
    dl_buf_puts(out, "custom_channels:\n");
    dl_buf_printf(out, "  conda-forge: %.*s\n", (int)strlen(channels) - 1, channels);
    dl_buf_printf(out, "  pytorch: %.*s\n", (int)strlen(channels) - 1, channels);
    dl_buf_puts(out, "default_channels:\n");
    for (size_t i = 0; i < DL_COUNT(defaults); i++) {
        dl_buf_printf(out, "  - %spkgs/%s\n", anaconda, defaults[i]);
    }
    return DL_OK;
}

dl_status dl_mirrors_tool_config(dl_arena *arena, dl_mirrors *mirrors, const char *tool,
                                 const char **text, dl_error *err)
{
    dl_buf out = {.arena = arena};
    if (dl_eq_nocase(tool, "conda")) {
        DL_TRY(conda_config(&out, mirrors, err));
    } else if (dl_eq_nocase(tool, "pip") || dl_eq_nocase(tool, "uv")) {
        DL_TRY(python_config(&out, mirrors, dl_eq_nocase(tool, "uv"), err));
    } else {
        dl_error_set(err, DL_EUSAGE, "there are no settings for `%s`", tool);
        return dl_hint(err, "choose pip, uv or conda");
    }
    *text = dl_buf_str(&out);
    return DL_OK;
}
