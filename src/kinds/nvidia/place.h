/* cuda/: the toolkit and cuDNN. */
#ifndef DLENV_SRC_KINDS_NVIDIA_PLACE_H
#define DLENV_SRC_KINDS_NVIDIA_PLACE_H

#include "dlenv/install/job.h"

#define CUDA_AREA "cuda"
/* NVIDIA's runfile always logs here, whatever its options. */
#define RUNFILE_LOG "/tmp/cuda-installer.log"

typedef struct {
    job *job;
    area *area;
    DL_VEC(part *) parts; /* those with files in the area, in the lock's order */
    part *runfile;        /* NVIDIA's installer for Linux, or NULL */
    part *setup;          /* NVIDIA's installer for Windows, or NULL */
} nvidia;

/* archives.c: where each file of an archive belongs in a toolkit. */
dl_status place_archive(const nvidia *self, const part *archive, dl_error *err);

/* runfile.c. Runs the installer, and makes the toolkit that it produces the part's tree. */
dl_status run_runfile(job *self, part *runfile, dl_error *err);
/* In a moved prefix, rewrites the old path in the runfile's recorded text files. Call it once they
 * are placed. */
dl_status rebind_runfile(job *self, const part *runfile, dl_error *err);

/* setup.c */
/* The toolkit that Windows has, of the lock's version if it names one; or NULL. */
const char *find_windows_toolkit(const job *self, const part *setup);
dl_status run_setup(job *self, const part *setup, dl_error *err);

/* cuda_home.c: cuDNN in an existing toolkit. */
dl_status check_cuda_home(const nvidia *self, dl_error *err);
/* The area's `install` callback. */
dl_status install_in_cuda_home(void *state, dl_error *err);

#endif
