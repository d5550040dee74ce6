def handler(event, context):
    return {"accepted": bool(event.get("items"))}
