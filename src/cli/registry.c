#include "registry.h"

#include "dlenv/bundle/oci.h"
#include "network.h"

const cli_option cli_registry_options[] = {
    {.name = "plain-http", .help = "Reach the oci:// registry without TLS"},
    {0},
};

static dl_status open_registry(cli *app, const char *text, dl_reference *reference,
                               dl_registry **registry, dl_error *err)
{
    dl_fetch_options options;
    DL_TRY(dl_reference_parse(app->arena, text, reference, err));
    DL_TRY(cli_fetch_options(app, &options, err));
    dl_pool *pool = dl_pool_new(app->arena, &app->context, &options, UINT64_MAX, SIZE_MAX);
    return dl_registry_open(app->arena, pool, reference, cli_flag(app, "plain-http"), registry,
                            err);
}

static void report(cli *app, const char *verb, const dl_reference *reference, const dl_move *move)
{
    dl_arena *arena = app->arena;
    const char *name = dl_format(arena, "%s/%s", reference->host, reference->name);
    dl_json_add_str(app->result, "remote", dl_format(arena, "oci://%s", name));
    dl_json_add_str(app->result, "digest", dl_format(arena, "sha256:%s", move->digest));
    dl_json_add_u64(app->result, "files", move->files);
    dl_json_add_u64(app->result, "bytes", move->bytes);
    dl_json_add_u64(app->result, "present", move->present);
    cli_print(app, "%s %s@sha256:%s\nBlobs moved: %" PRIu64 " (%s). Already there: %" PRIu64 ".\n",
              verb, name, move->digest, move->files, dl_format_size(arena, move->bytes),
              move->present);
}

dl_status cli_push_to_registry(cli *app, dl_error *err)
{
    const char *path = app->args.items[0];
    dl_oci_manifest manifest;
    if (cli_flag(app, "name")) {
        dl_error_set(err, DL_EUSAGE, "--name has no use with a registry");
        return dl_hint(err, "put the name in the address, as in oci://HOST/NAME:TAG");
    }
    if (dl_oci_is_layout(path)) {
        DL_TRY(dl_oci_layout_read(app->arena, path, NULL, &manifest, err));
    } else if (dl_is_file(path)) {
        dl_error_set(err, DL_EUSAGE, "a registry takes a bundle or an image, and %s is a file",
                     path);
        return dl_hint(err, "`dlenv bundle --lock FILE -o DIR` makes a lock's bundle");
    } else {
        dl_bundle bundle;
        DL_TRY(dl_bundle_open(app->arena, path, &bundle, err));
        DL_TRY(dl_bundle_to_oci(app->arena, &bundle, &manifest, err));
    }
    dl_reference reference;
    dl_registry *registry = NULL;
    dl_move move;
    DL_TRY(open_registry(app, app->args.items[1], &reference, &registry, err));
    DL_TRY(dl_registry_push(registry, &manifest, &move, err));
    report(app, "Pushed", &reference, &move);
    if (dl_oci_is_bundle(&manifest)) {
        cli_print(app,
                  "It is a bundle, for `dlenv pull`; `dlenv export --format oci` makes an image "
                  "that runs.\n");
    }
    return DL_OK;
}

static dl_status write_layout(cli *app, dl_oci_manifest *image, const dl_reference *reference,
                              const char *dir, dl_error *err)
{
    DL_EACH (layer, &image->layers) {
        DL_TRY(dl_oci_layout_add(dir, layer, err));
    }
    /* A layout cannot hold a Docker manifest, so convert it to OCI's format. */
    if (dl_eq(image->self.media_type, DL_DOCKER_MANIFEST)) {
        dl_oci_manifest_seal(app->arena, image, NULL);
    }
    const char *name = dl_format(app->arena, "%s/%s", reference->host, reference->name);
    return dl_oci_layout_finish(dir, image, name, reference->tag, err);
}

dl_status cli_pull_from_registry(cli *app, dl_error *err)
{
    dl_arena *arena = app->arena;
    if (app->args.len > 1) {
        dl_error_set(err, DL_EUSAGE, "a registry's address has the name in it");
        return dl_hint(err, "write oci://HOST/NAME:TAG alone, and name the folder with -o");
    }
    dl_target machine = {.arch = dl_host_arch()};
    if (cli_flag(app, "arch")) {
        DL_TRY(dl_target_set(arena, &machine, "arch", cli_value(app, "arch"), err));
    }
    dl_reference reference;
    dl_registry *registry = NULL;
    dl_oci_manifest manifest;
    DL_TRY(open_registry(app, app->args.items[0], &reference, &registry, err));
    DL_TRY(dl_registry_manifest(arena, registry, machine.arch, &manifest, err));
    const char *dir = cli_value(app, "output");
    if (!dir) {
        dir = dl_path_name(reference.name);
    }
    bool is_bundle = dl_oci_is_bundle(&manifest);
    if (is_bundle) {
        DL_TRY(dl_bundle_check_folder(&manifest, dir, err));
    } else {
        DL_TRY(dl_oci_layout_open(arena, &app->context.events, dir, err));
    }
    dl_fetcher *fetcher = NULL;
    dl_move move;
    DL_TRY(cli_fetcher(app, &fetcher, err));
    DL_TRY(dl_registry_pull(arena, registry, fetcher, &manifest, &move, err));
    if (is_bundle) {
        DL_TRY(dl_bundle_from_oci(&app->context.events, &manifest, dir, err));
    } else {
        DL_TRY(write_layout(app, &manifest, &reference, dir, err));
    }
    report(app, "Pulled", &reference, &move);
    const char *kind = is_bundle ? "bundle" : "image";
    dl_json_add_str(app->result, kind, dl_path_absolute(arena, dir));
    cli_print(app, "The %s is in %s\n", kind, dir);
    return DL_OK;
}

dl_status cli_get_image(cli *app, const char *place, const char *arch, dl_oci_manifest *image,
                        dl_error *err)
{
    if (dl_oci_is_layout(place)) {
        return dl_oci_layout_read(app->arena, place, arch, image, err);
    }
    if (!dl_is_reference(place)) {
        dl_error_set(err, DL_EUSAGE, "%s is neither an OCI layout nor an oci:// address", place);
        return dl_hint(err, "name a registry's image in full, as in oci://docker.io/ubuntu:24.04");
    }
    dl_reference reference;
    dl_registry *registry = NULL;
    dl_fetcher *fetcher = NULL;
    dl_move move;
    DL_TRY(open_registry(app, place, &reference, &registry, err));
    DL_TRY(dl_registry_manifest(app->arena, registry, arch, image, err));
    DL_TRY(cli_fetcher(app, &fetcher, err));
    return dl_registry_pull(app->arena, registry, fetcher, image, &move, err);
}
