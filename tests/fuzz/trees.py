"""Changes that keep JSON, ONNX and Parquet well formed, so that they get past the library that decodes them."""

import copy
import io
import json
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq

_INTEGERS = [0, 0, 1, 2, 3, -1, -2, -9, 255, 2**31 - 1, 2**32, 2**53, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, 0.5, -0.5, 1e-320, 1e18, 1e308, float("inf"), float("nan")]
_OF_ANY_TYPE = [None, True, "", "x", "nan", "inf", "-1", "9" * 30, "²", [], {}, [[]], [None], [0], [{}], 10**30, 1e308]
_ARROW_TYPES = [pa.string(), pa.binary(), pa.float64(), pa.bool_(), pa.uint64(), pa.int8(), pa.timestamp("ns")]


def changed_json(content, dice):
    root, places = [json.loads(content)], defaultdict(list)

    def walk(holder, path):
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            here = (*path, key if isinstance(key, str) else tuple(value) if isinstance(value, dict) else None)
            places[here].append((holder, key))
            if isinstance(value, dict | list):
                walk(value, here)

    walk(root, ())
    of_a_kind = dice.choice(list(places.values()))
    holder, key = dice.choice(of_a_kind)
    chosen = of_a_kind if dice.random() < 0.35 else [(holder, key)]
    old, action = holder[key], dice.randrange(10)
    other_holder, other_key = dice.choice(of_a_kind)
    if action < 2:
        new = dice.choice(_OF_ANY_TYPE)
    elif action < 4:
        new = copy.deepcopy(other_holder[other_key])
    elif isinstance(old, int | float):
        new = dice.choice([*_INTEGERS, *_FLOATS[:-2], old + 1, old * 1000])
    elif isinstance(old, str):
        new = dice.choice(["", old[: len(old) // 2], old[len(old) // 2 :], old * 2])
    else:
        new = dice.choice([old[:1], old[1:], old * 2, old[::-1], []]) if isinstance(old, list) else {}
    for holder, key in reversed(chosen):
        if action >= 8 and holder is not root:
            del holder[key]
        else:
            holder[key] = new
    return json.dumps(root[0], separators=(",", ":")).encode()


def changed_onnx(content, dice):
    import onnx

    model, places = onnx.ModelProto.FromString(content), defaultdict(list)

    def walk(message, path):
        for field, value in message.ListFields():
            places[*path, field.name].append((message, field))
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    walk(part, (field.name,))

    walk(model, ())
    of_a_kind = dice.choice(list(places.values()))
    message, field = dice.choice(of_a_kind)
    old, other = getattr(message, field.name), getattr(dice.choice(of_a_kind)[0], field.name)
    is_list, action = hasattr(old, "append"), dice.randrange(5)
    if field.name == "op_type":
        message.op_type = dice.choice([other, dice.choice(onnx.defs.get_all_schemas()).name])
    elif action == 0 or hasattr(old, "ListFields"):
        message.ClearField(field.name)
    elif not is_list:
        setattr(message, field.name, _changed_scalar(old, other, dice))
    elif action == 1:
        old.append(dice.choice(list(other)))
    elif action == 2 or field.message_type:
        del old[dice.randrange(len(old))]
    else:
        old[dice.randrange(len(old))] = _changed_scalar(old[0], dice.choice(list(other)), dice)
    return model.SerializeToString()


def _changed_scalar(old, other, dice):
    if isinstance(old, bytes):
        number = dice.choice(_INTEGERS).to_bytes(8, "little", signed=True)
        return dice.choice([old[:-1], number + old[8:], old[:-8] + number, b"\xff"])
    if isinstance(old, str):
        return dice.choice(["", other, other, "x", "com.microsoft"])
    return dice.choice(_FLOATS if isinstance(old, float) else [*_INTEGERS, dice.randrange(30), other])


def changed_parquet(content, dice):
    table = pq.read_table(pa.BufferReader(content), use_threads=False)
    at = dice.randrange(table.num_columns)
    name, column = table.column_names[at], table.column(at)
    match dice.randrange(10):
        case 0:
            table = table.remove_column(at)
        case 1:
            table = table.set_column(at, dice.choice([*table.column_names, "", "good", "share", "bound"]), column)
        case 2:
            table = table.set_column(at, name, column.cast(dice.choice(_ARROW_TYPES), safe=False))
        case 3:
            table = table.set_column(at, name, pa.array([dice.choice(_OF_ANY_TYPE)] * len(table)))
        case 4:
            table = table.take([dice.randrange(len(table)) for _ in range(len(table))])
        case _:
            values = column.to_pylist()
            is_text, is_float = any(isinstance(one, str) for one in values), pa.types.is_floating(column.type)
            new = dice.choice([None, *(["", "x", *values[:3]] if is_text else _FLOATS if is_float else _INTEGERS)])
            for row in dice.choice([range(len(values)), [dice.randrange(len(values))]]):
                values[row] = new
            table = table.set_column(at, name, pa.array(values, column.type))
    pq.write_table(table, written := io.BytesIO())
    return written.getvalue()
