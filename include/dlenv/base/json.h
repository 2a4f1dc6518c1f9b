/* cJSON trees that an arena owns. Never call cJSON_Delete on them. */
#ifndef DLENV_BASE_JSON_H
#define DLENV_BASE_JSON_H

#include <cjson/cJSON.h>

#include "dlenv/base/str.h"

/* Parses JSON. Errors are DL_EUSAGE, call the text `what`, and include the line number. */
dl_status dl_json_parse(dl_arena *arena, const char *text, const char *what, cJSON **json,
                        dl_error *err);
/* Requires an object with a "format" from 1 to `newest`. */
dl_status dl_json_check_format(const cJSON *json, int newest, const char *what, dl_error *err);
/* Indented by two spaces, with a final newline; the same bytes on every system. */
char *dl_json_print(dl_arena *arena, const cJSON *json) DL_NONNULL;

/* Readers accept a NULL object, and treat a value of the wrong type as absent. Returned strings
 * point into the tree. */
cJSON *dl_json_get(const cJSON *object, const char *key);
const char *dl_json_str(const cJSON *object, const char *key);
bool dl_json_bool(const cJSON *object, const char *key);
/* Reads a whole number up to 2^53, or one written as a string. On false, *value is unchanged. */
bool dl_json_u64(const cJSON *object, const char *key, uint64_t *value);
dl_strs dl_json_strs(dl_arena *arena, const cJSON *object, const char *key);

/* Creates a root object. The arena frees it, with everything added below it. */
cJSON *dl_json_new(dl_arena *arena) DL_NONNULL;
/* Writers copy their arguments. With a NULL key they append to an array. */
cJSON *dl_json_add_object(cJSON *parent, const char *key) DL_NONNULL;
cJSON *dl_json_add_array(cJSON *parent, const char *key) DL_NONNULL;
/* Adds nothing for a NULL value. */
void dl_json_add_str(cJSON *parent, const char *key, const char *value);
void dl_json_add_u64(cJSON *parent, const char *key, uint64_t value);
void dl_json_add_number(cJSON *parent, const char *key, double value);
void dl_json_add_bool(cJSON *parent, const char *key, bool value);
void dl_json_add_strs(cJSON *parent, const char *key, const dl_strs *values);
void dl_json_add_copy(cJSON *parent, const char *key, const cJSON *value);

#endif
