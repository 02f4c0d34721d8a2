def save_tables():
    pass
