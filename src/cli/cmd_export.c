/* `export`: a lock or bundle in other formats. */
#include "commands.h"
#include "export_image.h"
#include "export_site.h"
#include "network.h"
#include "registry.h"
#include "review.h"

static const cli_option export_options[] = {
    {.name = "lock", .value = "FILE", .help = "The lock or bundle to export (default dlenv.lock)"},
    {.name = "format",
     .value = "requirements|pylock|cyclonedx|site|oci",
     .help = "What to write (default: by the output's name, else requirements)"},
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "Write here instead of to stdout; for a site or an image, a folder"},
    {.name = "wheels",
     .value = "DIR",
     .help = "In a pylock, point into this folder, as seen from the pylock, instead of at URLs"},
    {0},
};

/* Returns the wheel's URL on the first mirror of the current mirror choice. */
static dl_status wheel_url(cli *app, const dl_artifact *wheel, const char **url, dl_error *err)
{
    dl_fetcher *fetcher = NULL;
    const dl_source *source = NULL;
    *url = dl_eq(wheel->source, DL_SOURCE_URL) ? wheel->path : NULL;
    if (!*url && !dl_eq(wheel->source, DL_SOURCE_LOCAL)) {
        DL_TRY(cli_fetcher(app, &fetcher, err));
        DL_TRY(dl_mirrors_source(dl_fetcher_mirrors(fetcher), wheel->source, &source, err));
        if (source->mirrors.len > 0) {
            *url = dl_mirror_url(app->arena, source->mirrors.items[0], wheel->path);
        } else {
            *url = NULL;
        }
    }
    if (!*url || dl_artifact_hides_secret(wheel)) {
        dl_error_set(err, DL_EUSAGE, "%s has no URL that can be written down", wheel->file);
        return dl_hint(err, "give --wheels DIR, such as a bundle's Wheels folder");
    }
    return DL_OK;
}

static dl_status make_pylock(cli *app, const dl_lock *lock, const char **text, dl_error *err)
{
    const char *folder = cli_value(app, "wheels");
    const char *output = cli_value(app, "output");
    if (folder && output && !dl_path_is_absolute(folder)) {
        const char *meant = dl_path_join(app->arena, dl_path_parent(app->arena, output), folder);
        if (!dl_is_dir(meant)) {
            dl_warn(&app->context.events,
                    "installers will look for the wheels in %s, which is not a folder", meant);
        }
    }
    dl_strs places = {0};
    DL_EACH (artifact, &lock->artifacts) {
        const char *place = NULL;
        if (folder) {
            place = dl_path_join(app->arena, folder, artifact->file);
        }
        if (!folder && dl_is_wheel(artifact)) {
            DL_TRY(wheel_url(app, artifact, &place, err));
        }
        DL_PUSH(app->arena, &places, place);
    }
    *text = dl_lock_pylock(app->arena, lock, &places);
    return DL_OK;
}

/* Refuses to overwrite anything but an earlier export: the user's own requirements.txt often has
 * the name that they export to. */
static dl_status refuse_own_requirements(cli *app, const char *path, dl_error *err)
{
    char *text = "";
    if (dl_is_file(path)) {
        DL_TRY(dl_read_text(app->arena, path, 16 * DL_MIB, &text, err));
    }
    dl_strs lines = dl_fields(app->arena, text, "\r\n");
    DL_EACH (line, &lines) {
        if (!dl_glob("*==* --hash=sha256:*", *line)) {
            dl_error_set(err, DL_EUSAGE, "%s is not an earlier export, and would be lost", path);
            return dl_hint(err, "name another file with -o, or delete it first");
        }
    }
    return DL_OK;
}

static dl_status run_export(cli *app, dl_error *err)
{
    if (dl_eq_nocase(cli_value(app, "format"), "oci")) {
        return cli_export_image(app, err);
    }
    for (const cli_option *option = cli_image_options; option->name; option++) {
        if (cli_flag(app, option->name)) {
            dl_error_set(err, DL_EUSAGE, "--%s is for an image", option->name);
            return dl_hint(err, "add --format oci, or leave it out");
        }
    }
    if (app->args.len > 0 && cli_flag(app, "lock")) {
        return dl_fail(err, DL_EUSAGE, "two locks are named, %s and %s: keep one of them",
                       app->args.items[0], cli_value(app, "lock"));
    }
    const char *path = app->args.len > 0 ? app->args.items[0] : cli_value(app, "lock");
    const char *output = cli_value(app, "output"), *format = cli_value(app, "format"), *text = NULL;
    if (!format) {
        format = "requirements";
        if (output && dl_ends(output, ".toml")) {
            format = "pylock";
        } else if (output && dl_ends(output, ".json")) {
            format = "cyclonedx";
        }
    }
    dl_lock lock;
    DL_TRY(dl_lock_read(app->arena, dl_or(path, DL_LOCK_FILE), &lock, err));
    DL_EACH (artifact, &lock.artifacts) {
        if (dl_is_built_at_install(artifact) && !dl_eq_nocase(format, "cyclonedx")) {
            dl_warn(&app->context.events, "%s is left out: it has no wheel until it is installed",
                    artifact->name);
        }
    }
    if (dl_eq_nocase(format, "site")) {
        return cli_export_site(app, &lock, output, err);
    }
    if (dl_eq_nocase(format, "requirements")) {
        DL_TRY(output ? refuse_own_requirements(app, output, err) : DL_OK);
        text = dl_lock_requirements(app->arena, &lock, NULL);
    } else if (dl_eq_nocase(format, "pylock")) {
        DL_TRY(make_pylock(app, &lock, &text, err));
    } else if (dl_eq_nocase(format, "cyclonedx")) {
        text = dl_lock_sbom(app->arena, &lock);
    } else {
        return dl_fail(err, DL_EUSAGE,
                       "--format takes requirements, pylock, cyclonedx, site or oci, not `%s`",
                       format);
    }
    if (!output) {
        dl_json_add_str(app->result, "text", text);
        cli_print_raw(app, text);
        return DL_OK;
    }
    DL_TRY(cli_write_output(output, text, err));
    dl_json_add_str(app->result, "output", dl_path_absolute(app->arena, output));
    cli_print(app, "Wrote %s\n", output);
    return DL_OK;
}

const cli_command cli_export_commands[] = {
    {.name = "export",
     .arguments = "[LOCK]",
     .summary = "Write hashed requirements, pylock.toml, an SBOM, a static index or an image",
     .details = "  dlenv export -o pins.txt\n"
                "  dlenv export stack --wheels stack/Wheels -o pylock.toml\n"
                "  dlenv export --format cyclonedx -o sbom.json\n"
                "  dlenv export --format site -o /srv/www/stack\n"
                "  dlenv export stack --format oci --base oci://docker.io/ubuntu:24.04 -o image",
     .max_args = 1,
     .options = {export_options, cli_image_options, cli_registry_options, cli_network_options},
     .run = run_export},
    {0},
};
