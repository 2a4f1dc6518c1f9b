/* `push` and `pull` with a registry, and `export`'s base. */
#ifndef DLENV_SRC_CLI_REGISTRY_H
#define DLENV_SRC_CLI_REGISTRY_H

#include "cli.h"
#include "dlenv/remote/registry.h"

/* --plain-http. */
extern const cli_option cli_registry_options[];

dl_status cli_push_to_registry(cli *app, dl_error *err);
dl_status cli_pull_from_registry(cli *app, dl_error *err);
/* Reads an image from a layout or a registry. A registry's blobs are downloaded to the store. */
dl_status cli_get_image(cli *app, const char *place, const char *arch, dl_oci_manifest *image,
                        dl_error *err);

#endif
