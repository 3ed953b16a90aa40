import json, os
with open(os.environ["FMLBENCH_OUT"] + "/result.json") as file:
    result = json.load(file)
print("only for the log:", result)
print(json.dumps({k: v if isinstance(v, dict) else {"score": v} for k, v in result.items()}))
