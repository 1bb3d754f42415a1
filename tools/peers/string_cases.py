"""Write a model of operators on strings, with ONNX Runtime's answers.

Regular expressions are made at random, so that RE2 checks ferry's own matcher.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

ATOMS = r"""a b A é 1 . \. \d \D \w \W \s \S [ab] [^a] [a-c1] []a] [a-] [\d.] [^\W1]
[[:upper:]] [[:^alpha:]b] \pL \p{Lu} \P{Ll} \p{^N} \x61 \x{e9} \141 \n
\Qa.\E { }"""
PLACES = r"^ $ \b \B \A \z"
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "{2}", "{0,2}", "{1,}"]
GROUPS = ["(", "(?:", "(?i:", "(?s:", "(?m:", "((?i)"]

# An operator, its attributes, and its output's type.
Step = tuple[str, dict[str, Any], int]


def pattern(dice: random.Random, depth: int = 0) -> str:
    def piece() -> str:
        chance = dice.random()
        if chance < 0.1:
            return dice.choice(PLACES.split())
        if chance < 0.35 and depth < 2:
            atom = dice.choice(GROUPS) + pattern(dice, depth + 1) + ")"
        else:
            atom = dice.choice(ATOMS.split())
        return atom + dice.choice(REPEATS)

    choices = range(dice.choice([1, 1, 2, 3]))
    return "|".join(
        "".join(piece() for _ in range(dice.randint(1, 3))) for _ in choices
    )


def steps_of(dice: random.Random) -> list[Step]:
    steps: list[Step] = [
        ("RegexFullMatch", {"pattern": pattern(dice)}, TensorProto.BOOL)
        for _ in range(300)
    ]
    # ONNX Runtime reads past a text's end after an empty match, so none can be.
    for kind in ["tokenexp", "separators"] * 100:
        patterns = [f"(?:{pattern(dice)})[^1]" for _ in range(2)]
        settings = {"mark": dice.randint(0, 1), "mincharnum": dice.randint(1, 2)}
        chosen = {kind: patterns if kind == "separators" else patterns[0]}
        steps.append(
            ("Tokenizer", settings | chosen | {"pad_value": "#"}, TensorProto.STRING)
        )
    for action in ["LOWER", "UPPER"]:
        case = {"case_change_action": action, "locale": "C.UTF-8"}
        steps.append(
            ("StringNormalizer", case | {"stopwords": ["A", "É"]}, TensorProto.STRING)
        )
    steps.append(("MurmurHash3", {"seed": 7}, TensorProto.UINT32))
    steps.append(("MurmurHash3", {"positive": 0}, TensorProto.INT32))
    return steps


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    dice = random.Random(1)
    texts = [
        "".join(dice.choices("aaabbAB1. \néÉßж{", k=dice.randint(0, 7)))
        for _ in range(150)
    ]
    steps = steps_of(dice)
    own = ["Tokenizer", "MurmurHash3"]
    nodes = [
        helper.make_node(
            op, ["x"], [f"y{i}"], domain="com.microsoft" * (op in own), **attributes
        )
        for i, (op, attributes, _) in enumerate(steps)
    ]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    given = helper.make_tensor_value_info("x", TensorProto.STRING, [None])
    outputs = [
        helper.make_tensor_value_info(f"y{i}", step[2], None)
        for i, step in enumerate(steps)
    ]
    graph = helper.make_graph(nodes, "strings", [given], outputs)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    (folder / "strings.onnx").write_bytes(model.SerializeToString())
    session = onnxruntime.InferenceSession(folder / "strings.onnx")
    answers = session.run(None, {"x": np.array(texts, object)})
    cases = [
        {"step": repr(step), "answer": answer.ravel("F").tolist()}
        for step, answer in zip(steps, answers, strict=True)
    ]
    (folder / "strings.json").write_text(json.dumps({"texts": texts, "cases": cases}))


if __name__ == "__main__":
    main()
