from safelabel.datasets.dry_runs import dry_run
from safelabel.datasets.previews.schemas import Choices, PreviewOptions, TablePreview
from safelabel.errors import InvalidInputError
from safelabel.tabular.batch import parse_batch
from safelabel.tabular.candidates import id_candidates, label_candidates
from safelabel.tabular.expected import Expected
from safelabel.tabular.limits import Limits
from safelabel.tabular.reader import Upload, read_table


def preview(upload: Upload, options: PreviewOptions, limits: Limits) -> TablePreview:
    """A refusal of the settings still tells what there is to choose from."""
    schema = options.first_schema(options.types)
    source = read_table(upload.file, options, limits, Expected.of(schema))
    choices = Choices(
        header=list(source.names.values()),
        id_candidates=id_candidates(source),
        label_candidates=label_candidates(source),
    )
    try:
        batch = dry_run(parse_batch(source, schema, options, options.unlabeled), source)
        if not batch.columns:
            raise InvalidInputError("The table has no column besides its ids and labels.")
    except InvalidInputError as error:
        error.facts = dict(choices)
        raise
    return TablePreview(**dict(batch), **dict(choices))
