import json, os, model
with open(os.environ["FMLBENCH_OUT"] + "/result.json", "w") as file:
    json.dump({"val": model.VAL, "test": model.TEST}, file)
