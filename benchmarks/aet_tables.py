"""The AET paper's tables, by its recipes, at a share of their schedules."""

from sklearn.frozen import FrozenEstimator

from aetlearn import recipes

from . import data
from .report import main

LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5")


def tables_1_and_2(table, options):
    """Errors in percent. Table 1 is the "2fc" and "conv" columns, with the two bounds."""
    split, share = data.images("cifar10").first(options.images, options.images), options.share

    def error(classifier):
        return 100 * (1 - classifier.fit(split.X, split.y).score(split.X_test, split.y_test))

    for seed in range(options.seeds):
        own = {"share": share, "random_state": seed}
        featurizers = {
            "Random": recipes.cifar10_aet(share=0, random_state=seed),
            "RotNet": recipes.cifar10_rotnet(**own),
            "AET-affine": recipes.cifar10_aet("affine", **own),
            "AET-project": recipes.cifar10_aet("projective", **own),
        }
        for name, featurizer in featurizers.items():
            frozen = FrozenEstimator(featurizer.fit(split.X))
            errors = {"KNN": error(recipes.cifar10_knn(frozen))}
            for head in ("1fc", "2fc", "3fc", "conv"):
                errors[head] = error(recipes.cifar10_probe(frozen, head, **own))
            table.add(name, errors)
        table.add("Supervised NIN", {"conv": error(recipes.cifar10_supervised(**own))})


def tables_3_to_5(table, options):
    """Top-1 accuracy in percent."""
    if options.imagenet is None or options.places is None:
        raise SystemExit("tables_3_to_5 needs --imagenet FOLDER and --places FOLDER.")
    imagenet, places = (
        data.labelled_folder(folder, options.images)
        for folder in (options.imagenet, options.places)
    )

    def accuracy(probe, split):
        return 100 * probe.score(split.X_test, split.y_test)

    for seed in range(options.seeds):
        own = {"share": options.share, "random_state": seed}
        featurizers = {
            "ImageNet labels": supervised_alexnet(imagenet, own),
            "Random": recipes.imagenet_aet(share=0, random_state=seed).fit(imagenet.X),
            "AET-project": recipes.imagenet_aet(**own).fit(imagenet.X),
        }
        for name, featurizer in featurizers.items():
            frozen = FrozenEstimator(featurizer)
            for layer in LAYERS:
                linear = recipes.imagenet_linear_probe(frozen, layer, **own).fit(*imagenet[:2])
                table.add(f"Table 4, {name}", {layer: accuracy(linear, imagenet)})
                if name == "AET-project":
                    linear.set_params(n_crops=10)
                    table.add(f"Table 4, {name}, ten crops", {layer: accuracy(linear, imagenet)})
                transfer = recipes.places_linear_probe(frozen, layer, **own).fit(*places[:2])
                table.add(f"Table 5, {name}", {layer: accuracy(transfer, places)})
            for layer in LAYERS[3:]:
                rest = recipes.imagenet_nonlinear_probe(frozen, layer, **own).fit(*imagenet[:2])
                table.add(f"Table 3, {name}", {layer: accuracy(rest, imagenet)})
    table.rows = dict(
        sorted(table.rows.items(), key=lambda row: (row[0].startswith("Table 3"), row[0]))
    )


def supervised_alexnet(split, own):
    """A featurizer whose convolutions were trained end to end with labels."""
    featurizer = recipes.imagenet_aet(share=0, random_state=own["random_state"]).fit(split.X)
    frozen = FrozenEstimator(featurizer)
    probe = recipes.imagenet_nonlinear_probe(frozen, "conv5", fine_tune=True, **own)
    featurizer.encoder_.load_state_dict(probe.fit(split.X, split.y).encoder_.state_dict())
    return featurizer


def add_arguments(parser):
    parser.add_argument("--share", type=float, default=1.0, help="of the published epochs")
    parser.add_argument("--images", type=int, help="use only this many")
    for name in ("--imagenet", "--places"):
        parser.add_argument(name, help="a folder with a subfolder of photos for each class")


if __name__ == "__main__":
    main("aet_tables", [tables_1_and_2, tables_3_to_5], add_arguments)
