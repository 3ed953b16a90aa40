import os


def search(lab):
    for score in (0.6, 0.7, 0.8):
        lab.recorded("reply", lambda: lab.record_usage(input_tokens=9, output_tokens=1))
        if score == 0.8 and os.path.exists("stop"):
            raise KeyboardInterrupt
        lab.step({"model.py": f"VAL = TEST = {score}\n"}, lab.best, idea="higher")
