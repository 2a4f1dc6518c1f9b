/* Probes this machine's kernel, and finds GPUs on its PCI bus without the driver. */
#include "dlenv/catalog.h"
#include "programs.h"

#define PCI_BUS "/sys/bus/pci/devices"
#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
/* Bytes of attributes before an EFI variable's value. */
#define EFI_ATTRIBUTES 4

enum { VENDOR_NVIDIA = 0x10de, CLASS_DISPLAY = 0x03, CLASS_OTHER_BRIDGE = 0x0680 };
/* The lowest PCI id of an NVSwitch. NVIDIA's bridges with lower ids are on old mainboards. */
enum { FIRST_NVSWITCH = 0x1ac0 };

typedef struct {
    unsigned long id, class;
} pci_device;
typedef DL_VEC(pci_device) pci_devices;

static const char *read_system(dl_arena *arena, const char *path)
{
    size_t size = 0;
    return dl_probe_read(arena, dl_system_path(arena, path), 4 * DL_KIB, &size);
}

static dl_strs list_system(dl_arena *arena, const char *path)
{
    dl_strs names = {0};
    dl_error absent;
    dl_list_dir(arena, dl_system_path(arena, path), &names, &absent);
    return names;
}

static unsigned long pci_number(const char *slot, const char *name)
{
    DL_SCRATCH(scratch);
    return strtoul(read_system(scratch, dl_format(scratch, PCI_BUS "/%s/%s", slot, name)), NULL,
                   16);
}

static pci_devices nvidia_devices(dl_arena *arena)
{
    pci_devices found = {0};
    dl_strs slots = list_system(arena, PCI_BUS);
    DL_EACH (slot, &slots) {
        if (pci_number(*slot, "vendor") == VENDOR_NVIDIA) {
            DL_PUSH(arena, &found, {pci_number(*slot, "device"), pci_number(*slot, "class")});
        }
    }
    return found;
}

static const char *capability_of(dl_arena *arena, unsigned long id)
{
    dl_strs lines = dl_lines(arena, dl_embedded_text("src/target/assets/pci-ids.tsv"));
    DL_EACH (line, &lines) {
        dl_strs cells = dl_fields(arena, *line, "\t");
        if (cells.len == 3 && id >= strtoul(cells.items[0], NULL, 16) &&
            id <= strtoul(cells.items[1], NULL, 16)) {
            return cells.items[2];
        }
    }
    return NULL;
}

void dl_probe_pci_gpus(dl_arena *arena, dl_target *target)
{
    pci_devices devices = nvidia_devices(arena);
    DL_EACH (device, &devices) {
        if (device->class >> 16 == CLASS_DISPLAY && target->gpus.len < DL_MAX_GPUS) {
            DL_PUSH(arena, &target->gpus,
                    {.name = dl_format(arena, "PCI device 0x%04lx", device->id),
                     .capability = capability_of(arena, device->id)});
        }
    }
}

static bool has_nvswitch(void)
{
    DL_SCRATCH(scratch);
    pci_devices devices = nvidia_devices(scratch);
    DL_EACH (device, &devices) {
        if (device->class >> 8 == CLASS_OTHER_BRIDGE && device->id >= FIRST_NVSWITCH) {
            return true;
        }
    }
    return list_system(scratch, "/proc/driver/nvidia-nvswitch/devices").len > 0;
}

/* Returns the version of the gcc that built the kernel, or NULL. /proc/version has "(gcc version
 * 4.8.5 ...", or since Linux 5.8 "(gcc-12 (Debian 12.2.0-14) 12.2.0, ...". */
static const char *kernels_gcc(dl_arena *arena)
{
    const char *banner = read_system(arena, "/proc/version");
    const char *version = dl_number_after(arena, banner, "gcc version");
    const char *gcc = strstr(banner, "gcc");
    if (!version && gcc) {
        version = dl_number_after(arena, gcc, ") ");
    }
    return dl_is_kernel_release(version) ? version : NULL;
}

/* Returns the gcc that can build kernel modules, or NULL. One that is older than the kernel's
 * rejects the options that the kernel passes to it. */
static const char *module_compiler(dl_arena *arena, const char *built_with)
{
    dl_compiler usual = dl_probe_compiler(arena);
    bool is_gcc = dl_eq(usual.name, "gcc");
    if (!built_with || !usual.version) {
        return is_gcc ? "gcc" : NULL;
    }
    uint64_t wanted = dl_major(built_with), has = is_gcc ? dl_major(usual.version) : 0;
    const char *numbered = dl_format(arena, "gcc-%" PRIu64, wanted);
    if (has != wanted && dl_which(arena, numbered)) {
        return numbered;
    }
    return has >= wanted ? "gcc" : NULL;
}

/* Also looks in /usr/sbin, which a user's PATH often lacks. */
static bool has_program(dl_arena *arena, const char *name)
{
    return dl_which(arena, name) ||
           dl_is_file(dl_system_path(arena, dl_path_join(arena, "/usr/sbin", name)));
}

static bool has_secure_boot(dl_arena *arena)
{
    size_t size = 0;
    const char *bytes =
        dl_probe_read(arena, dl_system_path(arena, SECURE_BOOT), EFI_ATTRIBUTES + 1, &size);
    return size > EFI_ATTRIBUTES && bytes[EFI_ATTRIBUTES] == 1;
}

void dl_probe_kernel(dl_arena *arena, dl_target *target)
{
    const char *release = dl_trim(arena, read_system(arena, "/proc/sys/kernel/osrelease"));
    if (dl_target_driver_os(target) != DL_LINUX || !dl_is_kernel_release(release)) {
        return;
    }
    const char *makefile = dl_format(arena, "/lib/modules/%s/build/Makefile", release);
    const char *built_with = kernels_gcc(arena);
    target->kernel = (dl_kernel){
        .release = release,
        .built_with = built_with,
        .compiler = module_compiler(arena, built_with),
        .has_headers = dl_is_file(dl_system_path(arena, makefile)),
        .has_make = has_program(arena, "make"),
        .has_dkms = has_program(arena, "dkms"),
        .has_mokutil = has_program(arena, "mokutil"),
        .secure_boot = has_secure_boot(arena),
        .nouveau = dl_is_dir(dl_system_path(arena, "/sys/module/nouveau")),
        .nvswitch = has_nvswitch(),
    };
}

/* The banner has "Kernel Module  550.90.07" or "Open Kernel Module for x86_64  580.178.04". */
const char *dl_probe_module_version(dl_arena *arena)
{
    dl_strs words = dl_fields(arena, read_system(arena, DL_MODULE_BANNER), " \n");
    DL_EACH (word, &words) {
        if (dl_glob("???.*", *word) && !(*word)[strspn(*word, "0123456789.")]) {
            return *word;
        }
    }
    return NULL;
}
