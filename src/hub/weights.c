/* Which files of a model are its weights, and which of those duplicate others in another format. */
#include "parts.h"

/* Patterns are matched against the lower-case path, and the first match wins. */
static const struct {
    const char *pattern;
    dl_weights_form form;
} forms[] = {
    {"*.mlpackage/*", DL_WEIGHTS_COREML},
    {"*.mlmodelc/*", DL_WEIGHTS_COREML},
    {"*.mlmodel", DL_WEIGHTS_COREML},
    {"*openvino*.bin", DL_WEIGHTS_OPENVINO},
    {"*openvino*.xml", DL_WEIGHTS_OPENVINO},
    {"*.safetensors", DL_WEIGHTS_SAFETENSORS},
    {"*.safetensors.index*.json", DL_WEIGHTS_SAFETENSORS},
    {"*pytorch_model*.bin", DL_WEIGHTS_PICKLE},
    {"*adapter*.bin", DL_WEIGHTS_PICKLE},
    {"*lora*.bin", DL_WEIGHTS_PICKLE},
    {"*training_args.bin", DL_WEIGHTS_PICKLE},
    {"*.bin.index*.json", DL_WEIGHTS_PICKLE},
    {"*.pt", DL_WEIGHTS_PICKLE},
    {"*.pth", DL_WEIGHTS_PICKLE},
    {"*.ckpt", DL_WEIGHTS_PICKLE},
    {"*.pkl", DL_WEIGHTS_PICKLE},
    {"*.pickle", DL_WEIGHTS_PICKLE},
    {"*.joblib", DL_WEIGHTS_PICKLE},
    {"*.gguf", DL_WEIGHTS_GGUF},
    {"*.onnx", DL_WEIGHTS_ONNX},
    {"*.onnx_data*", DL_WEIGHTS_ONNX},
    {"*.onnx.data", DL_WEIGHTS_ONNX},
    {"*.h5", DL_WEIGHTS_KERAS},
    {"*.h5.index.json", DL_WEIGHTS_KERAS},
    {"*.msgpack", DL_WEIGHTS_FLAX},
    {"*.msgpack.index.json", DL_WEIGHTS_FLAX},
    {"*.tflite", DL_WEIGHTS_TFLITE},
    {"*.ot", DL_WEIGHTS_RUST},
};

/* The names under which libraries save a whole model. Any other weights file may be a part, such as
 * a voice or a head, that exists in no other format. */
#define WHOLE_MODEL "*pytorch_model* model.* model-* adapter_model.* consolidated*"
#define TRAINING_STATE "training_args.bin optimizer.pt scheduler.pt scaler.pt rng_state*.pth"
/* diffusers loads these only when it is asked to. */
#define VARIANTS "*.fp16.* *.fp16-* *.bf16.* *.bf16-* *.fp32.* *.fp32-* *.non_ema.* *.ema.*"

dl_weights_form dl_weights_form_of(const char *path)
{
    DL_SCRATCH(scratch);
    const char *lower = dl_lower(scratch, path);
    for (size_t i = 0; i < DL_COUNT(forms); i++) {
        if (dl_glob(forms[i].pattern, lower)) {
            return forms[i].form;
        }
    }
    return DL_NO_WEIGHTS;
}

/* Whether the file's name matches one of the space-separated `patterns`. */
static bool is_named(const char *path, const char *patterns)
{
    DL_SCRATCH(scratch);
    dl_strs list = dl_fields(scratch, patterns, " ");
    DL_EACH (pattern, &list) {
        if (dl_glob(*pattern, dl_path_name(path))) {
            return true;
        }
    }
    return false;
}

/* The formats in which a folder has a whole model. */
typedef struct {
    bool safetensors;
    bool plain;        /* as safetensors or a pickle, and not a variant */
    bool plain_safe;   /* as safetensors, and not a variant */
    bool transformers; /* as model*.safetensors */
} folder;

typedef struct {
    dl_arena *arena;
    const dl_hub_files *files;
    dl_map folders;
    dl_weights_form best;
    bool is_pipeline; /* a diffusers pipeline, whose parts are in folders */
} survey;

static folder *folder_of(survey *self, const char *path)
{
    const char *name = dl_path_parent(self->arena, path);
    folder *found = dl_map_get(&self->folders, name);
    if (!found) {
        found = DL_NEW(self->arena, folder);
        dl_map_put(self->arena, &self->folders, name, found);
    }
    return found;
}

static void look_at(survey *self, const char *path)
{
    dl_weights_form form = dl_weights_form_of(path);
    if (form == DL_NO_WEIGHTS || is_named(path, TRAINING_STATE)) {
        return;
    }
    /* A stray pickle, such as a speaker embedding, does not make this a PyTorch model. */
    bool is_whole = is_named(path, WHOLE_MODEL);
    if (form != DL_WEIGHTS_PICKLE || is_whole) {
        self->best = DL_MIN(self->best, form);
    }
    if (form > DL_WEIGHTS_PICKLE || !is_whole) {
        return;
    }
    folder *place = folder_of(self, path);
    bool is_safe = form == DL_WEIGHTS_SAFETENSORS;
    bool is_plain = !is_named(path, VARIANTS);
    place->safetensors |= is_safe;
    place->plain |= is_plain;
    place->plain_safe |= is_safe && is_plain;
    place->transformers |= is_safe && is_named(path, "model.* model-*");
    self->is_pipeline |= strchr(path, '/') && dl_hub_find_file(self->files, "model_index.json");
}

static bool has_safe_twin(survey *self, const char *path)
{
    const char *twin =
        dl_format(self->arena, "%.*s.safetensors", (int)(strrchr(path, '.') - path), path);
    if (dl_hub_find_file(self->files, twin)) {
        return true;
    }
    const folder *place = folder_of(self, path);
    if (!is_named(path, WHOLE_MODEL)) {
        return false;
    }
    if (is_named(path, VARIANTS)) {
        return place->safetensors;
    }
    return place->plain_safe;
}

static bool is_repetition(survey *self, const char *path)
{
    dl_weights_form form = dl_weights_form_of(path);
    /* These folders hold the publisher's original checkpoint, duplicating the converted one. */
    if (dl_glob("original/*", path) || dl_glob("metal/*", path)) {
        return folder_of(self, "config.json")->plain &&
               (form != DL_NO_WEIGHTS || dl_ends(path, ".bin"));
    }
    if (form == DL_NO_WEIGHTS) {
        return false;
    }
    if (form > DL_WEIGHTS_PICKLE) {
        return form != self->best;
    }
    if (is_named(path, TRAINING_STATE) || (self->is_pipeline && !strchr(path, '/'))) {
        return true;
    }
    const folder *place = folder_of(self, path);
    if (is_named(path, VARIANTS) && place->plain) {
        return true;
    }
    if (form == DL_WEIGHTS_PICKLE) {
        return has_safe_twin(self, path);
    }
    return is_named(path, "consolidated*") && place->transformers;
}

void dl_weights_keep_one_form(dl_arena *arena, dl_hub_files *files, dl_hub_files *others)
{
    DL_SCRATCH(scratch);
    survey self = {.arena = scratch, .files = files, .best = DL_NO_WEIGHTS};
    dl_hub_files kept = {0};
    DL_EACH (file, files) {
        look_at(&self, file->path);
    }
    DL_EACH (file, files) {
        if (is_repetition(&self, file->path)) {
            DL_PUSH(arena, others, *file);
        } else {
            DL_PUSH(arena, &kept, *file);
        }
    }
    *files = kept;
}

dl_strs dl_weights_gguf_choices(dl_arena *arena, const dl_hub_files *files)
{
    dl_strs choices = {0};
    DL_EACH (file, files) {
        bool is_further_shard = is_named(file->path, "*-of-?????.gguf") &&
                                !is_named(file->path, "*-00001-of-?????.gguf");
        if (dl_weights_form_of(file->path) == DL_WEIGHTS_GGUF && !is_further_shard &&
            !is_named(file->path, "*mmproj*")) {
            DL_PUSH(arena, &choices, file->path);
        }
    }
    return choices;
}
