#include "export_image.h"

#include "carried.h"
#include "dlenv/bundle/trust.h"
#include "dlenv/install/image.h"
#include "fleet.h"
#include "registry.h"
#include "rehearsal.h"

#define DEFAULT_PREFIX "/opt/dlenv"

const cli_option cli_image_options[] = {
    {.name = "base",
     .value = "IMAGE|none",
     .help = "For an image: build on this oci:// address or layout (default: the bundle's base)"},
    {.name = "tag", .value = "NAME:TAG", .help = "Name the image (default: after its folder)"},
    {.name = "prefix",
     .value = "DIR",
     .help = "Where the image has the stack (" DEFAULT_PREFIX ")"},
    {.name = "skip",
     .value = "NAME",
     .repeats = true,
     .help = "Make the image without this carried file, or without this package's link script"},
    {0},
};

static dl_status choose_name(cli *app, dl_image_options *options, dl_error *err)
{
    dl_arena *arena = app->arena;
    const char *given = cli_value(app, "tag");
    options->tag = "latest";
    if (!given) {
        options->name = dl_lower(arena, dl_path_name(dl_path_absolute(arena, options->dir)));
        if (!dl_oci_is_name(options->name)) {
            options->name = "dlenv";
        }
    } else {
        const char *colon = strchr(dl_path_name(given), ':');
        options->name = given;
        if (colon) {
            options->name = dl_strndup(arena, given, (size_t)(colon - given));
            options->tag = colon + 1;
        }
    }
    /* containerd needs a host in the name. As in Docker, a first part with a dot or a port is
     * one. */
    const char *slash = strchr(options->name, '/');
    bool has_host = slash && (options->name + strcspn(options->name, ".:") < slash ||
                              dl_starts(options->name, "localhost/"));
    if (!has_host) {
        options->name =
            dl_format(arena, slash ? "docker.io/%s" : "docker.io/library/%s", options->name);
    }
    dl_reference checked;
    const char *whole = dl_format(arena, "oci://%s:%s", options->name, options->tag);
    if (dl_reference_parse(arena, whole, &checked, err) != DL_OK || checked.sha256) {
        dl_error_set(err, DL_EUSAGE, "`%.200s` cannot name an image", given);
        return dl_hint(err, "give --tag small letters, digits and . _ - /, as in ml/torch:2.5");
    }
    return DL_OK;
}

static dl_status open_bundle(cli *app, dl_bundle *bundle, dl_error *err)
{
    if (app->args.len == 0) {
        dl_error_set(err, DL_EUSAGE, "an image is made from a bundle, and none is named");
        return dl_hint(err, "for example: dlenv export stack --format oci --base none -o image");
    }
    const char *path = app->args.items[0], *trust = NULL;
    if (dl_is_file(path)) {
        dl_error_set(err, DL_EUSAGE, "an image is made from a bundle's folder, and %s is a file",
                     path);
        return dl_hint(err, "`dlenv bundle --lock FILE -o DIR` makes a lock's bundle");
    }
    DL_TRY(cli_trust_file(app, path, &trust, err));
    DL_TRY(dl_bundle_open(app->arena, path, bundle, err));
    if (trust) {
        DL_TRY(dl_bundle_require_trust(app->arena, bundle, trust, err));
    }
    if (bundle->omitted.len > 0) {
        dl_error_set(err, DL_EUSAGE, "%s is an update, and an image needs every file", path);
        return dl_hint(err, "`dlenv bundle --lock %s -o DIR` makes the whole bundle",
                       dl_quote_sh(app->arena, path));
    }
    return cli_choose_lock(app, bundle, NULL, err);
}

/* Reads the bundle's base image by the digest in the lock, which the signature covers. */
static dl_status read_carried_base(cli *app, const dl_bundle *bundle, dl_oci_manifest *manifest,
                                   dl_error *err)
{
    const char *dir = dl_path_join(app->arena, bundle->dir, DL_BASE_FOLDER);
    return dl_oci_layout_read_manifest(app->arena, dir, dl_lock_base(&bundle->lock)->sha256,
                                       manifest, err);
}

static dl_status read_base(cli *app, const char *place, dl_image_options *options, dl_error *err)
{
    const char *arch = options->bundle->lock.target.arch;
    dl_oci_manifest manifest;
    dl_oci_base *base = DL_NEW(app->arena, dl_oci_base);
    if (place) {
        DL_TRY(cli_get_image(app, place, arch, &manifest, err));
    } else {
        place = "the bundle's base";
        DL_TRY(read_carried_base(app, options->bundle, &manifest, err));
    }
    if (dl_path_is_inside(manifest.config.path, options->dir)) {
        dl_error_set(err, DL_EUSAGE, "the image would replace its own base in %s", options->dir);
        return dl_hint(err, "name another folder with -o");
    }
    DL_TRY(dl_oci_base_read(app->arena, place, &manifest, base, err));
    options->base = base;
    dl_json_add_str(app->result, "base", dl_format(app->arena, "sha256:%s", manifest.self.sha256));
    cli_print(app, "Base: sha256:%s (%s)\n", manifest.self.sha256,
              dl_target_describe(app->arena, &base->system));
    return DL_OK;
}

/* Rehearses against the base image's libraries, with the planned Python, driver and GPUs. */
static dl_status rehearse_on_base(cli *app, const dl_image_options *options, dl_error *err)
{
    const dl_target *planned = &options->bundle->lock.target;
    dl_target target = options->base->system;
    target.python = planned->python;
    target.driver = planned->driver;
    target.gpus = planned->gpus;
    dl_status status = cli_rehearse_for(app, options->bundle, &target, err);
    if (status == DL_ENOFIT) {
        return dl_hint(err,
                       "choose a --base that has what the stack needs, or make the bundle "
                       "again with --glibc %s",
                       target.glibc);
    }
    return status;
}

static void report(cli *app, const dl_image_options *options, const dl_oci_manifest *image)
{
    dl_arena *arena = app->arena;
    uint64_t bytes = 0;
    DL_EACH (layer, &image->layers) {
        bytes += layer->size;
    }
    dl_json_add_str(app->result, "output", dl_path_absolute(arena, options->dir));
    dl_json_add_str(app->result, "digest", dl_format(arena, "sha256:%s", image->self.sha256));
    dl_json_add_u64(app->result, "layers", image->layers.len);
    dl_json_add_u64(app->result, "bytes", bytes);
    cli_print(app, "Wrote %s: %zu layers, %s, sha256:%s\n", options->dir, image->layers.len,
              dl_format_size(arena, bytes), image->self.sha256);
    if (!options->base) {
        cli_print(app, "With no base it cannot run alone, and was not rehearsed against one.\n");
    }
    cli_print(app, "Next: dlenv push %s oci://HOST/NAME:TAG\n", dl_quote_sh(arena, options->dir));
}

static bool has_self_test(const dl_bundle *bundle)
{
    DL_EACH (sum, &bundle->sums) {
        if (dl_eq(sum->path, "Tools/dlenv-selftest")) {
            return true;
        }
    }
    return false;
}

dl_status cli_export_image(cli *app, dl_error *err)
{
    dl_bundle bundle;
    dl_image_options options = {
        .bundle = &bundle, .prefix = DEFAULT_PREFIX, .skipped = cli_values(app, "skip")};
    const char *base = cli_value(app, "base");
    if (cli_flag(app, "prefix")) {
        options.prefix = cli_value(app, "prefix");
    }
    DL_TRY(cli_require(app, "output", &options.dir, err));
    DL_TRY(choose_name(app, &options, err));
    DL_TRY(open_bundle(app, &bundle, err));
    if (dl_path_is_inside(options.dir, bundle.dir)) {
        dl_error_set(err, DL_EUSAGE, "%s is inside the bundle", options.dir);
        return dl_hint(err,
                       "name a folder outside it with -o, so that the bundle stays as it came");
    }
    DL_TRY(dl_image_check(&options, err));
    if (!base && !dl_lock_base(&bundle.lock)) {
        dl_error_set(err, DL_EUSAGE, "the bundle carries no base, so the image needs --base");
        return dl_hint(
            err,
            "give an address such as oci://docker.io/ubuntu:24.04, a layout's folder, or none");
    }
    if (!dl_eq_nocase(base, "none")) {
        DL_TRY(read_base(app, base, &options, err));
        DL_TRY(rehearse_on_base(app, &options, err));
    }
    if (!has_self_test(&bundle)) {
        dl_warn(&app->context.events, "the bundle has no Tools/, so the image has no self-test");
    }
    dl_oci_manifest image;
    DL_TRY(dl_image_write(app->arena, &app->context, &options, &image, err));
    report(app, &options, &image);
    return DL_OK;
}
