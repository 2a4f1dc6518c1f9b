/* --base in a request: the stack is planned to run in that image too, and carries it. */
#include "dlenv/oci/base.h"
#include "dlenv/target/fleet.h"
#include "registry.h"
#include "request.h"

dl_status cli_plan_base(cli *app, dl_plan_request *request, dl_error *err)
{
    const char *place = cli_value(app, "base");
    dl_target *target = &request->target;
    request->no_base = dl_eq_nocase(place, "none");
    if (!place || request->no_base || (app->group_target && target->os == DL_WINDOWS)) {
        return DL_OK;
    }
    dl_oci_manifest manifest;
    dl_oci_base *base = DL_NEW(app->arena, dl_oci_base);
    DL_TRY(cli_get_image(app, place, target->arch, &manifest, err));
    DL_TRY(dl_oci_base_read(app->arena, place, &manifest, base, err));
    if (target->os != DL_LINUX || !dl_eq(target->arch, base->system.arch)) {
        dl_error_set(err, DL_EUSAGE, "%s is for linux %s, and the target is %s %s", place,
                     base->system.arch, dl_os_name(target->os), target->arch);
        return dl_hint(err, "choose another --base, or another target");
    }
    /* A layout cannot hold a Docker manifest, so convert it to OCI's format. */
    if (dl_eq(manifest.self.media_type, DL_DOCKER_MANIFEST)) {
        dl_oci_manifest_seal(app->arena, &base->manifest, NULL);
    }
    request->base = &base->manifest;
    dl_target_merge(app->arena, target, &base->system);
    const char *python = dl_major_minor(app->arena, target->python);
    if (python && cli_may_carry_python(app, request) &&
        !dl_oci_base_python(app->arena, base, python)) {
        dl_step(&app->context.events, "%s has no Python %s, so one is carried", place, python);
        request->with_python = true;
        request->python_is_guess = false;
    }
    return DL_OK;
}
