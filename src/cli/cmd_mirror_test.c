#include "cmd_mirror.h"
#include "dlenv/fetch/probe.h"

const cli_option cli_mirror_test_options[] = {
    {.name = "lock",
     .value = "FILE",
     .help = "Measure with this lock's files, and ask every mirror for each of them"},
    {.name = "files-only", .help = "With --lock, only ask for the files, one byte of each"},
    {0},
};

static cJSON *add_probe(const dl_probe *probe, cJSON *list)
{
    cJSON *entry = dl_json_add_object(list, NULL);
    dl_json_add_str(entry, "source", probe->place.source);
    dl_json_add_str(entry, "url", probe->mirror);
    dl_json_add_str(entry, "state", probe->state);
    dl_json_add_str(entry, "said", *probe->said ? probe->said : NULL);
    return entry;
}

static const char *state_of(dl_arena *arena, const dl_probe *probe)
{
    if (*probe->said) {
        return dl_format(arena, "%s: %s", probe->state, probe->said);
    }
    return probe->state;
}

static dl_status test_mirrors(cli *app, dl_fetcher *fetcher, const dl_strs *names,
                              const dl_artifacts *samples, dl_strs *lacking, dl_error *err)
{
    dl_arena *arena = app->arena;
    dl_probes probes = {0};
    dl_strs served = {0};
    cli_table table = {.arena = arena};
    cJSON *list = dl_json_add_array(app->result, "mirrors");
    dl_step(&app->context.events, "Testing the mirrors of %s", dl_join(arena, names, ", "));
    DL_TRY(dl_probe_mirrors(arena, fetcher, names, samples, &probes, err));
    CLI_ROW(&table, "SOURCE", "MIRROR", "LATENCY", "RANGES", "SPEED", "STATE");
    DL_EACH (probe, &probes) {
        const dl_mirror_score *score = &probe->score;
        const char *speed =
            dl_format(arena, "%s/s", dl_format_size(arena, score->bytes_per_second));
        const char *ranges = score->ranges ? "yes" : "no";
        cli_score_to_json(score, add_probe(probe, list));
        CLI_ROW(&table, probe->place.source, probe->mirror,
                score->reachable ? dl_format(arena, "%" PRIu64 " ms", score->latency_ms) : "-",
                probe->found ? ranges : "-", score->bytes_per_second ? speed : "-",
                score->reachable && !probe->found ? "answers, but has none of the sample files"
                                                  : state_of(arena, probe));
        if (score->reachable) {
            dl_strs_add(arena, &served, probe->place.source);
        }
    }
    cli_table_print(app, &table);
    DL_EACH (name, names) {
        if (!dl_strs_has(&served, *name)) {
            DL_PUSH(arena, lacking, *name);
        }
    }
    return DL_OK;
}

static dl_status test_files(cli *app, dl_fetcher *fetcher, const dl_artifacts *artifacts,
                            dl_strs *lacking, dl_error *err)
{
    dl_probes probes = {0};
    cJSON *files = dl_json_add_array(app->result, "files");
    size_t asked = 0, served = 0;
    DL_TRY(dl_probe_files(app->arena, fetcher, artifacts, &probes, err));
    DL_EACH (artifact, artifacts) {
        if (dl_eq(artifact->source, DL_SOURCE_LOCAL)) {
            continue;
        }
        bool found = false;
        cJSON *entry = dl_json_add_object(files, NULL);
        dl_json_add_str(entry, "file", artifact->file);
        cJSON *list = dl_json_add_array(entry, "mirrors");
        DL_EACH (probe, &probes) {
            if (probe->place.path != artifact->path) {
                continue;
            }
            add_probe(probe, list);
            found |= probe->found;
            if (!probe->found) {
                cli_print(app, "%s at %s: %s\n", artifact->file, probe->mirror,
                          state_of(app->arena, probe));
            }
        }
        asked++;
        served += found;
        if (!found) {
            DL_PUSH(app->arena, lacking, artifact->file);
        }
    }
    cli_print(app, "%zu of %zu files are on a mirror.\n", served, asked);
    return DL_OK;
}

/* Takes the lock's artifacts from the named sources. With no arguments, takes them all and sets
 * `names` to the lock's sources. */
static dl_status read_samples(cli *app, const char *path, dl_strs *names, dl_artifacts *samples,
                              dl_error *err)
{
    dl_lock lock;
    dl_strs used = {0};
    DL_TRY(dl_lock_read(app->arena, path, &lock, err));
    DL_EACH (artifact, &lock.artifacts) {
        if (app->args.len == 0 || dl_strs_has(names, artifact->source)) {
            DL_PUSH(app->arena, samples, *artifact);
        }
        if (!dl_eq(artifact->source, DL_SOURCE_URL) && !dl_eq(artifact->source, DL_SOURCE_LOCAL)) {
            dl_strs_add(app->arena, &used, artifact->source);
        }
    }
    *names = app->args.len > 0 ? *names : used;
    return DL_OK;
}

/* Drops built-in sources that have no probe files. They serve few projects, and are tested only
 * when named. */
static dl_status drop_rare_sources(dl_mirrors *mirrors, dl_strs *names, dl_error *err)
{
    size_t kept = 0;
    DL_EACH (name, names) {
        const dl_source *source = NULL;
        DL_TRY(dl_mirrors_source(mirrors, *name, &source, err));
        if (!source->built_in || source->probes.len > 0) {
            names->items[kept++] = *name;
        }
    }
    names->len = kept;
    return DL_OK;
}

dl_status cli_mirror_test(cli *app, dl_error *err)
{
    const char *lock = cli_value(app, "lock");
    dl_fetcher *fetcher = NULL;
    dl_strs names = {0}, lacking = {0};
    dl_artifacts samples = {0};
    if (app->context.offline) {
        dl_error_set(err, DL_EUSAGE, "mirrors cannot be tested with --offline");
        return dl_hint(err, "leave it out");
    }
    DL_TRY(cli_flag(app, "files-only") ? cli_require(app, "lock", &lock, err) : DL_OK);
    DL_TRY(cli_fetcher(app, &fetcher, err));
    DL_TRY(cli_mirror_sources(app, dl_fetcher_mirrors(fetcher), &names, err));
    if (app->args.len == 0) {
        DL_TRY(drop_rare_sources(dl_fetcher_mirrors(fetcher), &names, err));
    }
    DL_TRY(lock ? read_samples(app, lock, &names, &samples, err) : DL_OK);
    if (!cli_flag(app, "files-only")) {
        DL_TRY(test_mirrors(app, fetcher, &names, &samples, &lacking, err));
    }
    DL_TRY(lock ? test_files(app, fetcher, &samples, &lacking, err) : DL_OK);
    if (lacking.len > 0) {
        dl_error_set(err, DL_ENETWORK, "no mirror serves %s", dl_join(app->arena, &lacking, ", "));
        return dl_hint(err, "try another profile with --mirror, a proxy with --proxy, or `dlenv "
                            "mirror add`");
    }
    return DL_OK;
}
