/* Surveys a sample, chooses options, and then reads the sample with them, so that what `read` would refuse or
 * warn of is reported. */
#include <stdio.h>

#include "engine/data/json.h"
#include "operators/formats/decoder.h"
#include "operators/formats/gpx/point.h"
#include "operators/formats/infer/internal.h"

void inference_note(struct inference *inference, const char *format, ...)
{
    char note[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    *ARRAY_PUSH(inference->notes, inference->note_count) = arena_text(&inference->arena, note);
}

void inference_fini(struct inference *inference)
{
    free(inference->notes);
    arena_fini(&inference->arena);
}

struct trial {
    struct inference *inference;
    uint64_t rejected;
};

static int reject(void *context, uint64_t line, spate_string raw, const char *reason)
{
    (void)raw;
    struct trial *trial = context;
    if (trial->rejected++ == 0)
        inference_note(trial->inference, "line %llu would be rejected: %s", (unsigned long long)line, reason);
    return 0;
}

static void warn(void *context, uint64_t line, const char *message)
{
    struct trial *trial = context;
    inference_note(trial->inference, "line %llu: %s", (unsigned long long)line, message);
}

static int try_options(struct inference *inference, struct sample sample, struct error *error)
{
    struct trial trial = {inference, 0};
    struct decoder_position position = {0};
    struct decoder *decoder =
        decoder_new(&inference->options, &position,
                    (struct decoder_listener){.context = &trial, .reject = reject, .warn = warn});
    enum decoder_result result = DECODER_MORE;
    while (result == DECODER_MORE) {
        uint64_t offset = decoder_wanted_offset(decoder);
        spate_batch *rows;
        result = decoder_decode(decoder, (spate_string){sample.text.data + offset, sample.text.size - offset},
                                sample.is_whole, SPATE_BATCH_ROWS, &rows, error);
        inference->rows += rows ? rows->rows : 0;
        spate_batch_unref(rows);
    }
    decoder_free(decoder);
    if (trial.rejected > 1)
        inference_note(inference, "in all, %llu rows would be rejected", (unsigned long long)trial.rejected);
    return result == DECODER_FAILED ? ERROR_INVALID : 0;
}

static void choose_format(struct inference *inference, struct sample sample)
{
    struct format_options *options = &inference->options;
    const char *end = sample.text.data + sample.text.size, *first = json_skip_space(sample.text.data, end);
    if (options->format == INFER_UNDECIDED && first < end && *first == '{')
        options->format = FORMAT_JSONL;
    if (options->format != INFER_UNDECIDED && options->format != FORMAT_CSV)
        return;
    char guess = options->delimiter ? options->delimiter[0] : csv_guess_delimiter(sample);
    if (options->format == INFER_UNDECIDED)
        options->format = guess ? FORMAT_CSV : FORMAT_TEXT;
    if (options->format == FORMAT_CSV)
        options->delimiter = guess ? arena_string(&inference->arena, &guess, 1) : ",";
}

int infer_options(struct inference *inference, struct sample sample, struct error *error)
{
    static const spate_field line = {"line", SPATE_STRING, NULL};
    struct format_options *options = &inference->options;
    options->skip_empty = true;
    choose_format(inference, sample);
    if (options->format == FORMAT_SEALED)
        return error_set(
            error, ERROR_INVALID,
            "a sealed file has the fields that `spate check` shows for the topology that wrote it");
    if (options->format == FORMAT_GPX)
        return error_set(error, ERROR_INVALID, "GPX needs only its `path`; the fields are " GPX_FIELDS_TEXT);
    struct survey survey = {.inference = inference};
    if (options->format != FORMAT_TEXT) {
        (options->format == FORMAT_CSV ? csv_survey : jsonl_survey)(&survey, sample);
        choose_fields(&survey);
        free(survey.columns);
    }
    bool is_empty = options->format != FORMAT_TEXT && options->fields.count == 0;
    /* Even without fields, the decoder may have more to say of a file. */
    if (options->fields.count == 0)
        options->fields = (spate_schema){1, &line};
    if ((!is_empty || options->format == FORMAT_JSONL) && try_options(inference, sample, error) != 0)
        return ERROR_INVALID;
    if (is_empty)
        return error_set(error, ERROR_INVALID, "it has no %s%s%s",
                         options->format == FORMAT_CSV ? "columns with a name" : "objects with members",
                         inference->note_count ? "; " : "", inference->note_count ? inference->notes[0] : "");
    return 0;
}
