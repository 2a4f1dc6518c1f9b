#include "root.h"

#include "../rows.h"
#include "dlenv/catalog.h"

#define KEY "/root/nvidia-modules.key"
#define CERTIFICATE "/root/nvidia-modules.der"

typedef struct {
    dl_arena *arena;
    const dl_lock *lock;
    const dl_target *machine;
    const dl_map *paths;
    dl_strs lines;
} writer;

static void add(writer *self, const char *format, ...) DL_PRINTF(2, 3);
static void add(writer *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    DL_PUSH(self->arena, &self->lines, dl_vformat(self->arena, format, args));
    va_end(args);
}

static const char *quoted_path(const writer *self, const dl_artifact *artifact)
{
    return dl_quote_sh(self->arena, dl_map_get(self->paths, artifact->name));
}

static void add_digests(writer *self)
{
    add(self, "# Go on only if each file is OK.");
    DL_EACH (artifact, &self->lock->artifacts) {
        if (artifact->kind == DL_KIND_DRIVER) {
            add(self, "printf '%%s  %%s\\n' %s %s | sha256sum -c", artifact->sha256,
                quoted_path(self, artifact));
        }
    }
}

static void add_preparations(writer *self)
{
    const dl_kernel *kernel = &self->machine->kernel;
    dl_strs lacking = dl_kernel_lacks(self->arena, kernel);
    DL_EACH (each, &lacking) {
        add(self, "# First install %s.", *each);
    }
    if (!kernel->release) {
        add(self, "# The machine needs its running kernel's headers, gcc and make.");
    }
    if (self->machine->driver) {
        add(self, "# If driver %s came from the distribution's packages, remove those first.",
            self->machine->driver);
    }
    if (kernel->nouveau) {
        add(self, "# Turn nouveau off, and go on after the restart.");
        add(self, "printf 'blacklist nouveau\\noptions nouveau modeset=0\\n' "
                  ">/etc/modprobe.d/blacklist-nouveau.conf");
        add(self, "update-initramfs -u || dracut --force");
        add(self, "reboot");
    }
    if (kernel->secure_boot) {
        add(self, "# Secure Boot: make a key, confirm it at the console during the restart, and go "
                  "on.");
        add(self, "openssl req -new -x509 -newkey rsa:2048 -nodes -days 36500 -subj "
                  "/CN=nvidia-modules -keyout " KEY " -outform DER -out " CERTIFICATE);
        add(self, "mokutil --import " CERTIFICATE);
        add(self, "reboot");
    }
}

static void add_installer(writer *self)
{
    const dl_kernel *kernel = &self->machine->kernel;
    const dl_artifact *driver = dl_lock_driver(self->lock);
    dl_buf line = {.arena = self->arena};
    if (kernel->compiler && !dl_eq(kernel->compiler, "gcc")) {
        dl_buf_printf(&line, "CC=%s ", kernel->compiler);
    }
    dl_buf_printf(&line, "sh %s --silent", quoted_path(self, driver));
    /* Older installers lack --kernel-module-type, and build the proprietary modules. */
    if (dl_major(driver->version) >= DL_FIRST_OPEN_BRANCH) {
        bool is_open = dl_takes_open_modules(self->machine, driver->version);
        dl_buf_printf(&line, " --kernel-module-type=%s", is_open ? "open" : "proprietary");
    }
    /* No DKMS under Secure Boot: it would sign with its own key, which nobody has enrolled. */
    if (kernel->secure_boot) {
        dl_buf_puts(&line, " --module-signing-secret-key=" KEY
                           " --module-signing-public-key=" CERTIFICATE);
    } else if (kernel->has_dkms) {
        dl_buf_puts(&line, " --dkms");
    }
    add(self,
        "# Stop the desktop and all that uses a GPU. The installer accepts NVIDIA's licence.");
    add(self, "%s", line.data);
}

/* Adds the commands that unpack an archive. Returns their folder, or NULL if the lock lacks it. */
static const char *add_unpacking(writer *self, const char *name)
{
    const dl_artifact *archive = dl_lock_find(self->lock, DL_KIND_DRIVER, name);
    if (!archive) {
        return NULL;
    }
    const char *folder = dl_path_join(self->arena, "/opt/nvidia", name);
    add(self, "mkdir -p %s", folder);
    add(self, "tar -xf %s --no-same-owner --strip-components=1 -C %s", quoted_path(self, archive),
        folder);
    return folder;
}

static void add_fabric(writer *self)
{
    add(self, "# Fabric Manager, which sets NVSwitch up.");
    const char *folder = add_unpacking(self, DL_FABRIC_MANAGER);
    add(self, "install -m 755 %s/bin/* /usr/bin/", folder);
    add(self, "mkdir -p /usr/share/nvidia/nvswitch");
    add(self, "cp %s/share/nvidia/nvswitch/* %s/etc/* /usr/share/nvidia/nvswitch/", folder, folder);
    add(self, "cp %s/systemd/nvidia-fabricmanager.service /etc/systemd/system/", folder);
    folder = add_unpacking(self, "libnvidia_nscq");
    if (folder) {
        add(self, "echo %s/lib >/etc/ld.so.conf.d/nvidia-nscq.conf", folder);
        add(self, "ldconfig");
    }
    if (add_unpacking(self, "nvlsm")) {
        add(self, "echo ib_umad >/etc/modules-load.d/nvidia-fabricmanager.conf");
    }
    add(self, "systemctl enable nvidia-fabricmanager");
}

dl_strs root_commands(dl_arena *arena, const dl_lock *lock, const dl_target *machine,
                      const dl_map *paths)
{
    writer self = {arena, lock, machine, paths, {0}};
    add_digests(&self);
    add_preparations(&self);
    add_installer(&self);
    if (dl_lock_find(lock, DL_KIND_DRIVER, DL_FABRIC_MANAGER)) {
        add_fabric(&self);
    }
    add(&self, "reboot");
    return self.lines;
}

void dl_driver_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents)
{
    if (!dl_lock_driver(lock)) {
        return;
    }
    dl_map paths = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->kind == DL_KIND_DRIVER) {
            dl_map_put(arena, &paths, artifact->name, dl_bundle_path(arena, artifact));
        }
    }
    dl_strs lines = root_commands(arena, lock, &lock->target, &paths);
    const char *text =
        dl_format(arena,
                  "dlenv never installs a driver. To install this one, type these "
                  "commands as root, in the bundle's folder.\n`dlenv install` prints them "
                  "for the machine as it then is.\n\n%s\n",
                  dl_join(arena, &lines, "\n"));
    DL_PUSH(arena, documents, {DL_DRIVER_STEPS, text});
}
