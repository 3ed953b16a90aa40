import os


def search(lab):
    while lab.steps_left:
        number = len(lab.steps) + 1
        if str(number) == os.environ.get("STOP_AT"):
            raise KeyboardInterrupt
        lab.record_usage(model="m", input_tokens=10, output_tokens=5, cost_usd=0.25)
        notes = lab.recorded("notes", lambda: "# long enough to be packed in a journal\n" * 60)
        lab.step({"model.py": f"{notes}VAL = TEST = 0.{5 + number}\n"}, lab.best)
