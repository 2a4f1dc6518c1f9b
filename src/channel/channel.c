/* Resolving a conda channel's name or address to a source and a path. */
#include "dlenv/channel.h"

#define NAME_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-/"

bool dl_channel_is_address(const char *text)
{
    return strstr(text, "://") || dl_starts(text, "file:") || *text == '.' ||
           dl_path_is_absolute(text);
}

static char *without_final_slashes(dl_arena *arena, const char *text)
{
    size_t length = strlen(text);
    while (length > 1 && text[length - 1] == '/') {
        length--;
    }
    return dl_strndup(arena, text, length);
}

/* Strips a final platform folder such as linux-64, which users often copy with the address. */
static const char *without_subdir(dl_arena *arena, const char *text)
{
    char *folder = without_final_slashes(arena, text);
    char *slash = strrchr(folder, '/');
    if (slash && dl_conda_is_subdir(slash + 1)) {
        *slash = '\0';
    }
    return folder;
}

dl_channel dl_channel_at(dl_arena *arena, dl_place place)
{
    const char *path = without_final_slashes(arena, place.path);
    dl_channel channel = {.place = {place.source, *path ? dl_format(arena, "%s/", path) : ""}};
    if (dl_eq(place.source, DL_SOURCE_URL)) {
        channel.shown = dl_url_redact(arena, path);
        /* University mirrors serve the public channels under these paths. */
        channel.is_public = strstr(path, "/anaconda/cloud/") || strstr(path, "/anaconda/pkgs/");
        return channel;
    }
    bool has_name = dl_starts(path, "pkgs/") ? dl_eq(place.source, DL_SOURCE_ANACONDA)
                                             : *path && dl_eq(place.source, DL_SOURCE_CONDA);
    channel.name = has_name ? path : dl_format(arena, "%s:%s", place.source, path);
    channel.shown = channel.name;
    channel.is_public = has_name;
    return channel;
}

static dl_status locate(dl_arena *arena, dl_fetcher *fetcher, const char *text, dl_place *place,
                        dl_error *err)
{
    const char *token = strstr(text, "://") ? strstr(text, "/t/") : NULL;
    if (token && !dl_starts(token + strlen("/t/"), "${")) {
        dl_error_set(err, DL_EUSAGE,
                     "a channel's URL has a token after /t/, which no lock may hold");
        return dl_hint(err, "put it in a variable, and write /t/${CONDA_TOKEN}/ in the URL");
    }
    const char *folder = strstr(text, "://") ? dl_url_to_path(arena, text) : text;
    if (folder && !dl_starts(folder, "file:") && !dl_is_dir(folder)) {
        dl_error_set(err, DL_EUSAGE, "the channel %s is not a folder on this machine", folder);
        return dl_hint(err, "give a channel's name, its URL, or the folder that holds noarch/");
    }
    if (strchr(text, '?')) {
        dl_error_set(err, DL_EUSAGE, "the channel %s has a query", dl_url_redact(arena, text));
        return dl_hint(err, "leave out `?` and what follows; pass a token with --token");
    }
    return dl_fetch_locate(arena, fetcher, dl_format(arena, "%s/", text), place, err);
}

static dl_status place_by_name(dl_arena *arena, const char *text, dl_place *place, dl_error *err)
{
    const char *colon = strchr(text, ':');
    *place = (dl_place){DL_SOURCE_CONDA, text};
    if (colon) {
        const char *source = dl_strndup(arena, text, (size_t)(colon - text));
        DL_TRY(dl_source_name(arena, source, &place->source, err));
        place->path = colon + 1;
    } else if (dl_eq(text, "main")) {
        *place = (dl_place){DL_SOURCE_ANACONDA, "pkgs/main"};
    } else if (dl_starts(text, "pkgs/")) {
        place->source = DL_SOURCE_ANACONDA;
    }
    const char *path = place->path;
    if ((*path || !colon) &&
        (path[strspn(path, NAME_CHARACTERS)] || dl_relative_path_fault(path))) {
        dl_error_set(err, DL_EUSAGE, "`%.100s` is not the name of a channel", text);
        return dl_hint(err, "give a name such as conda-forge, a URL, or a folder as ./NAME");
    }
    return DL_OK;
}

dl_status dl_channels_named(dl_arena *arena, dl_fetcher *fetcher, const char *text, dl_os os,
                            dl_channels *channels, dl_error *err)
{
    *channels = (dl_channels){0};
    dl_strs names = DL_STRS(arena, without_subdir(arena, text));
    if (dl_eq_nocase(names.items[0], DL_CHANNEL_ANACONDA)) {
        names = DL_STRS(arena, "pkgs/main", "pkgs/r");
        if (os == DL_WINDOWS) {
            DL_PUSH(arena, &names, "pkgs/msys2");
        }
    }
    DL_EACH (name, &names) {
        dl_place place;
        if (dl_channel_is_address(*name)) {
            DL_TRY(locate(arena, fetcher, *name, &place, err));
        } else {
            DL_TRY(place_by_name(arena, *name, &place, err));
        }
        DL_PUSH(arena, channels, dl_channel_at(arena, place));
    }
    return DL_OK;
}

bool dl_channel_is_anacondas(const dl_channel *channel)
{
    return dl_eq(channel->place.source, DL_SOURCE_ANACONDA) || dl_eq(channel->name, "anaconda") ||
           strstr(channel->place.path, "/anaconda/pkgs/");
}

dl_place dl_channel_place(dl_arena *arena, const dl_channel *channel, const char *subdir,
                          const char *file)
{
    const dl_place *folder = &channel->place;
    if (dl_eq(folder->source, DL_SOURCE_URL)) {
        file = dl_url_encode(arena, file);
    }
    return (dl_place){folder->source, dl_format(arena, "%s%s/%s", folder->path, subdir, file)};
}
