/* conda's environment.yml. */
#include <yaml.h>

#include "conda_file.h"

/* libyaml's time grows with the square of the depth, and of the number of anchors. */
#define MOST_NESTED 32
#define MOST_ANCHORS 1000
/* Aliases can repeat a long list many times. */
#define MOST_ITEMS 100000

typedef struct {
    conda_file *file;
    yaml_document_t document;
    size_t items;
} reader;

static void release_parser(void *parser)
{
    yaml_parser_delete(parser);
}

static void release_document(void *document)
{
    yaml_document_delete(document);
}

static yaml_parser_t *new_parser(dl_arena *arena, const char *text)
{
    yaml_parser_t *parser = DL_NEW(arena, yaml_parser_t);
    dl_allocated(yaml_parser_initialize(parser) ? parser : NULL);
    dl_defer(arena, release_parser, parser);
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
    return parser;
}

static dl_status refuse_syntax(const conda_file *file, const yaml_parser_t *parser,
                               const char *text, dl_error *err)
{
    const char *problem = dl_or(parser->problem, "it cannot be read");
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && text[i]; i++) {
            line += text[i] == '\n';
        }
    }
    dl_error_set(err, DL_EUSAGE, "%s line %zu is not valid YAML: %s", file->path, line + 1,
                 problem);
    if (parser->error == YAML_READER_ERROR) {
        return dl_hint(err, "save the file as UTF-8");
    }
    return dl_hint(err, "indent with spaces, not tabs; start each item with `- `; and put an item "
                        "that has `: `, `*` or `[` in quotes");
}

static dl_status check_size(const conda_file *file, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    yaml_parser_t *parser = new_parser(scratch, text);
    size_t depth = 0, anchors = 0, items = 0, documents = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            return refuse_syntax(file, parser, text, err);
        }
        type = event.type;
        if (type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT) {
            documents += depth++ == 0;
            anchors +=
                (type == YAML_MAPPING_START_EVENT ? event.data.mapping_start.anchor
                                                  : event.data.sequence_start.anchor) != NULL;
        }
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        anchors += type == YAML_SCALAR_EVENT && event.data.scalar.anchor;
        yaml_event_delete(&event);
        if (depth > MOST_NESTED || anchors > MOST_ANCHORS || ++items > MOST_ITEMS) {
            return dl_fail(err, DL_EUSAGE,
                           "%s is over the limit of %d items, %d anchors or %d levels", file->path,
                           MOST_ITEMS, MOST_ANCHORS, MOST_NESTED);
        }
    }
    if (documents > 1) {
        dl_error_set(err, DL_EUSAGE, "%s holds several YAML documents", file->path);
        return dl_hint(err, "remove the `---` between them, or save each as a file of its own");
    }
    return DL_OK;
}

static size_t line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

/* NULL for a list or a mapping. */
static const char *text_of(const reader *self, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE) {
        return NULL;
    }
    return dl_trim(self->file->arena, (const char *)node->data.scalar.value);
}

static bool is_null(const reader *self, const yaml_node_t *node)
{
    const char *text = text_of(self, node);
    return text && (!*text || dl_eq(text, "~") || dl_eq_nocase(text, "null"));
}

DL_PRINTF(3, 4)
static void complain(reader *self, const yaml_node_t *node, const char *format, ...)
{
    va_list args;
    dl_error err;
    va_start(args, format);
    dl_error_set(&err, DL_EUSAGE, "%s", dl_vformat(self->file->arena, format, args));
    va_end(args);
    conda_file_blame(self->file, line_of(node), &err);
}

static bool may_go_on(reader *self, const yaml_node_t *node)
{
    if (++self->items == MOST_ITEMS) {
        complain(self, node, "with its aliases, the file is over the limit of %d items",
                 MOST_ITEMS);
    }
    return self->items < MOST_ITEMS && self->file->problems->len < DL_MOST_PROBLEMS;
}

typedef void item_reader(reader *self, yaml_node_t *item);
typedef void pair_reader(reader *self, const char *key, yaml_node_t *value);

static void read_list(reader *self, const char *key, yaml_node_t *list, item_reader *read)
{
    if (list->type != YAML_SEQUENCE_NODE) {
        if (!is_null(self, list)) {
            complain(self, list, "`%s:` must be a list, with `- ` before each item", key);
        }
        return;
    }
    for (const yaml_node_item_t *id = list->data.sequence.items.start;
         id < list->data.sequence.items.top && may_go_on(self, list); id++) {
        yaml_node_t *item = yaml_document_get_node(&self->document, *id);
        if (!is_null(self, item)) {
            read(self, item);
        }
    }
}

static void read_pairs(reader *self, yaml_node_t *mapping, pair_reader *read)
{
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top && may_go_on(self, mapping); pair++) {
        const char *key = text_of(self, yaml_document_get_node(&self->document, pair->key));
        read(self, dl_or(key, ""), yaml_document_get_node(&self->document, pair->value));
    }
}

static void read_pip_item(reader *self, yaml_node_t *item)
{
    const char *text = text_of(self, item);
    if (!text) {
        complain(self, item, "an item of `pip:` must be one line of text; put it in quotes");
        return;
    }
    dl_strs lines = dl_fields(self->file->arena, text, "\n");
    DL_EACH (line, &lines) {
        DL_PUSH(self->file->arena, &self->file->pip, (pip_line){*line, line_of(item)});
    }
}

static void read_sublist(reader *self, const char *key, yaml_node_t *value)
{
    if (dl_eq_nocase(key, "pip")) {
        read_list(self, "pip", value, read_pip_item);
    } else {
        complain(self, value, "only `pip:` may have a colon among the dependencies, not `%.80s:`",
                 key);
    }
}

static void read_dependency(reader *self, yaml_node_t *item)
{
    if (item->type == YAML_MAPPING_NODE) {
        read_pairs(self, item, read_sublist);
    } else if (item->type == YAML_SCALAR_NODE) {
        conda_file_add(self->file, text_of(self, item), line_of(item), false);
    } else {
        complain(self, item, "a dependency cannot be a list");
    }
}

static void read_channel(reader *self, yaml_node_t *item)
{
    conda_file *file = self->file;
    const char *text = text_of(self, item);
    dl_error err;
    if (!text) {
        complain(self, item, "a channel must be a name or a URL");
    } else if (dl_request_add_channel(file->arena, file->request, text,
                                      dl_path_parent(file->arena, file->path), &err) != DL_OK) {
        conda_file_blame(file, line_of(item), &err);
    }
}

static void read_variable(reader *self, const char *name, yaml_node_t *value)
{
    dl_error err;
    if (value->type != YAML_SCALAR_NODE) {
        complain(self, value, "the variable `%.80s` must be one value", name);
    } else if (conda_add_variable(self->file->arena, self->file->request, name,
                                  (const char *)value->data.scalar.value, &err) != DL_OK) {
        conda_file_blame(self->file, line_of(value), &err);
    }
}

static void read_section(reader *self, const char *key, yaml_node_t *value)
{
    static const char *const sections[] = {"dependencies", "channels", "variables", "pip"};
    if (dl_eq_nocase(key, "dependencies")) {
        read_list(self, "dependencies", value, read_dependency);
    } else if (dl_eq_nocase(key, "channels")) {
        read_list(self, "channels", value, read_channel);
    } else if (dl_eq_nocase(key, "variables") && value->type == YAML_MAPPING_NODE) {
        read_pairs(self, value, read_variable);
    } else if (dl_eq_nocase(key, "pip")) {
        /* Conda ignores a top-level `pip:`, but the intent is clear. */
        read_sublist(self, key, value);
    } else if (!is_null(self, value)) {
        for (size_t i = 0; i < DL_COUNT(sections); i++) {
            if (strlen(key) > 4 && strlen(sections[i]) > 4 && dl_resembles(key, sections[i])) {
                complain(self, value, "`%.80s:` cannot be read as `%s:`", key, sections[i]);
            }
        }
    }
}

dl_status conda_yaml_read(conda_file *file, const char *text, dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_TRY(check_size(file, text, err));
    reader *self = DL_NEW(scratch, reader);
    yaml_parser_t *parser = new_parser(scratch, text);
    self->file = file;
    if (!yaml_parser_load(parser, &self->document)) {
        return refuse_syntax(file, parser, text, err);
    }
    dl_defer(scratch, release_document, &self->document);

    size_t before = file->request->conda_packages.len + file->problems->len;
    yaml_node_t *root = yaml_document_get_root_node(&self->document);
    if (root && root->type == YAML_MAPPING_NODE) {
        read_pairs(self, root, read_section);
    }
    if (file->request->conda_packages.len + file->problems->len == before && file->pip.len == 0) {
        dl_error_set(err, DL_EUSAGE, "%s lists nothing under `dependencies:`", file->path);
        return dl_hint(err, "`conda env export` writes such a file");
    }
    return DL_OK;
}
